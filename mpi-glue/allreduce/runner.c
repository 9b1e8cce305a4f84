#include "runner.h"

#include "deadline.h"
#include "record.h"
#include "report.h"
#include "verify.h"

#include <stdlib.h>

enum {
    MAX_SAMPLES = 1000
};

static void require(const struct runner *runner, bool backend_ok)
{
    if (!backend_ok)
        world_abort(runner->world, &runner->backend->problem);
}

/* Each operation uses the next part of the buffers, so that small sizes are not served from a
 * cache. */
static double run_from(const struct runner *runner, const struct operation *operation,
                       enum buffer source, int first, int count)
{
    struct backend *backend = runner->backend;
    size_t bytes = operation_bytes(operation);
    size_t parts = bytes && bytes < runner->buffer_bytes ? runner->buffer_bytes / bytes : 1;
    double began = seconds_now();
    for (int i = first; i < first + count; i++)
        require(runner, backend->methods->start(backend, operation, source, i % parts * bytes));
    require(runner, backend->methods->wait(backend));
    return seconds_now() - began;
}

double runner_run(const struct runner *runner, const struct operation *operation,
                  enum buffer source, int count)
{
    return run_from(runner, operation, source, 0, count);
}

struct problem runner_problem(const struct runner *runner)
{
    struct problem problem = {.kind = PROBLEM_WRONG};
    if (runner->own_wrong)
        problem_set(&problem,
                    "do not train on these hosts until it passes; run on fewer hosts to find the "
                    "device or link at fault",
                    "the %s gave wrong results", collectives[runner->options->collective].name);
    return problem;
}

size_t runner_verify(struct runner *runner, const struct operation *operation, enum buffer source)
{
    size_t own = 0;
    for (int i = 0; i < runner->options->checks; i++)
        require(runner, verify_operation(runner->world, runner->backend, operation, source,
                                         runner->verifications++, &own));
    size_t all = (size_t)world_reduce(runner->world, (double)own, COMBINE_SUM);
    runner->own_wrong += own;
    runner->wrong += all;
    /* gpurun hears of the first at once, since the run may not reach its end. */
    if (own > 0 && runner->own_wrong == own && records_wanted()) {
        struct problem problem = runner_problem(runner);
        report_problem_of(runner->world, &problem, runner->world->rank);
    }
    return all;
}

static double combine_times(const struct runner *runner, double seconds)
{
    switch (runner->options->average) {
    case AVERAGE_MEAN:
        return world_reduce(runner->world, seconds, COMBINE_SUM) / runner->world->size;
    case AVERAGE_MIN:
        return world_reduce(runner->world, seconds, COMBINE_MIN);
    case AVERAGE_MAX:
        return world_reduce(runner->world, seconds, COMBINE_MAX);
    default:
        world_broadcast(&seconds, sizeof seconds);
        return seconds;
    }
}

static struct measurement measure(struct runner *runner, const struct operation *operation,
                                  enum buffer source)
{
    int iterations = runner->options->iterations;
    runner_run(runner, operation, source, 1);
    world_barrier();
    struct measurement measurement = {
        combine_times(runner, runner_run(runner, operation, source, iterations) / iterations)};
    /* NCCL has no alltoall in place: a part may be overwritten before it is sent. */
    measurement.is_verified =
        runner->options->checks > 0 &&
        (source == BUFFER_SEND || operation->collective != COLLECTIVE_ALLTOALL);
    if (measurement.is_verified)
        measurement.wrong = runner_verify(runner, operation, source);
    return measurement;
}

static int compare_numbers(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double percentile(double *values, size_t count, unsigned percent)
{
    qsort(values, count, sizeof *values, compare_numbers);
    size_t place = (count * percent + 99) / 100;
    return values[place ? place - 1 : 0];
}

/* A pass of its own, because waiting for each operation would change the table's times. */
static struct percentiles time_singly(const struct runner *runner,
                                      const struct operation *operation)
{
    double times[MAX_SAMPLES];
    int count =
        runner->options->iterations < MAX_SAMPLES ? runner->options->iterations : MAX_SAMPLES;
    world_barrier();
    for (int i = 0; i < count; i++)
        times[i] = run_from(runner, operation, BUFFER_SEND, i, 1);
    world_reduce_each(runner->world, times, count, COMBINE_MAX);
    return (struct percentiles){percentile(times, count, 0), percentile(times, count, 50),
                                percentile(times, count, 95), percentile(times, count, 99),
                                percentile(times, count, 100)};
}

struct row runner_measure(struct runner *runner, const struct operation *operation)
{
    struct row row = {*operation};
    runner_run(runner, operation, BUFFER_SEND, runner->options->warmups);
    row.out_of_place = measure(runner, operation, BUFFER_SEND);
    row.in_place = measure(runner, operation, BUFFER_RESULT);
    row.percentiles = time_singly(runner, operation);
    return row;
}
