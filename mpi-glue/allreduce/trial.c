#include "trial.h"

#include "announce.h"
#include "deadline.h"
#include "record.h"
#include "verify.h"

#include <stdlib.h>

enum {
    MAX_SAMPLES = 1000
};

static void require(const struct trial *trial, bool backend_ok)
{
    if (!backend_ok)
        world_abort(trial->world, &trial->backend->problem);
}

/* Each operation uses the next part of the buffers, so that small sizes are not served from a
 * cache. */
static double run_from(const struct trial *trial, const struct operation *operation,
                       enum buffer source, int first, int count)
{
    struct backend *backend = trial->backend;
    size_t bytes = operation_bytes(operation);
    size_t parts = bytes && bytes < trial->buffer_bytes ? trial->buffer_bytes / bytes : 1;
    double began = seconds_now();
    for (int i = first; i < first + count; i++)
        require(trial, backend->methods->start(backend, operation, source, i % parts * bytes));
    require(trial, backend->methods->wait(backend));
    return seconds_now() - began;
}

double trial_run(const struct trial *trial, const struct operation *operation, enum buffer source,
                 int count)
{
    return run_from(trial, operation, source, 0, count);
}

struct problem trial_problem(const struct trial *trial)
{
    struct problem problem = {.kind = PROBLEM_WRONG};
    if (trial->own_wrong)
        problem_set(&problem,
                    "do not train on these hosts until it passes; run on fewer hosts to find the "
                    "device or link at fault",
                    "the %s gave wrong results", collectives[trial->options->collective].name);
    return problem;
}

size_t trial_verify(struct trial *trial, const struct operation *operation, enum buffer source)
{
    size_t own = 0;
    for (int i = 0; i < trial->options->checks; i++)
        require(trial, verify_operation(trial->world, trial->backend, operation, source,
                                        trial->verifications++, &own));
    size_t all = (size_t)world_reduce(trial->world, (double)own, COMBINE_SUM);
    trial->own_wrong += own;
    trial->wrong += all;
    /* gpurun hears of the first at once, since the run may not reach its end. */
    if (own > 0 && trial->own_wrong == own && records_wanted()) {
        struct problem problem = trial_problem(trial);
        announce_about(trial->world, &problem, trial->world->rank);
    }
    return all;
}

static double combine_times(const struct trial *trial, double seconds)
{
    switch (trial->options->average) {
    case AVERAGE_MEAN:
        return world_reduce(trial->world, seconds, COMBINE_SUM) / trial->world->size;
    case AVERAGE_MIN:
        return world_reduce(trial->world, seconds, COMBINE_MIN);
    case AVERAGE_MAX:
        return world_reduce(trial->world, seconds, COMBINE_MAX);
    default:
        world_broadcast(&seconds, sizeof seconds);
        return seconds;
    }
}

static struct measurement measure(struct trial *trial, const struct operation *operation,
                                  enum buffer source)
{
    int iterations = trial->options->iterations;
    trial_run(trial, operation, source, 1);
    world_barrier();
    struct measurement measurement = {
        combine_times(trial, trial_run(trial, operation, source, iterations) / iterations)};
    /* NCCL has no alltoall in place: a part may be overwritten before it is sent. */
    measurement.is_verified =
        trial->options->checks > 0 &&
        (source == BUFFER_SEND || operation->collective != COLLECTIVE_ALLTOALL);
    if (measurement.is_verified)
        measurement.wrong = trial_verify(trial, operation, source);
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
static struct percentiles time_singly(const struct trial *trial, const struct operation *operation)
{
    double times[MAX_SAMPLES];
    int count = trial->options->iterations < MAX_SAMPLES ? trial->options->iterations : MAX_SAMPLES;
    world_barrier();
    for (int i = 0; i < count; i++)
        times[i] = run_from(trial, operation, BUFFER_SEND, i, 1);
    world_reduce_each(trial->world, times, count, COMBINE_MAX);
    return (struct percentiles){percentile(times, count, 0), percentile(times, count, 50),
                                percentile(times, count, 95), percentile(times, count, 99),
                                percentile(times, count, 100)};
}

struct row trial_measure(struct trial *trial, const struct operation *operation)
{
    struct row row = {*operation};
    trial_run(trial, operation, BUFFER_SEND, trial->options->warmups);
    row.out_of_place = measure(trial, operation, BUFFER_SEND);
    row.in_place = measure(trial, operation, BUFFER_RESULT);
    row.percentiles = time_singly(trial, operation);
    return row;
}
