#include "sweep.h"

#include "table.h"
#include "verify.h"

#include <stdint.h>

struct sweep {
    const struct world *world;
    struct backend *backend;
    const struct options *options;
    size_t max_bytes;
    unsigned verifications;
    size_t own_wrong;
    size_t wrong;
    double busbw_total;
    size_t measurements;
};

static void require(const struct sweep *sweep, bool backend_ok)
{
    if (!backend_ok)
        world_abort(sweep->world, &sweep->backend->problem);
}

/* Queues operations back to back and waits once. Each uses the next part of the buffers, so that
 * small sizes are not served from a cache. */
static void run_operations(const struct sweep *sweep, const struct operation *operation,
                           enum buffer source, int count)
{
    struct backend *backend = sweep->backend;
    size_t bytes = operation_bytes(operation);
    size_t parts = bytes && bytes < sweep->max_bytes ? sweep->max_bytes / bytes : 1;
    for (int i = 0; i < count; i++)
        require(sweep, backend->methods->start(backend, operation, source, i % parts * bytes));
    require(sweep, backend->methods->wait(backend));
}

static double combine_times(const struct sweep *sweep, double seconds)
{
    switch (sweep->options->average) {
    case AVERAGE_MEAN:
        return world_reduce(sweep->world, seconds, COMBINE_SUM) / sweep->world->size;
    case AVERAGE_MIN:
        return world_reduce(sweep->world, seconds, COMBINE_MIN);
    case AVERAGE_MAX:
        return world_reduce(sweep->world, seconds, COMBINE_MAX);
    default:
        return seconds; /* only rank 0's is printed */
    }
}

static struct measurement measure(struct sweep *sweep, const struct operation *operation,
                                  enum buffer source)
{
    const struct options *options = sweep->options;
    run_operations(sweep, operation, source, 1);
    world_barrier();
    double began = world_time();
    run_operations(sweep, operation, source, options->iterations);
    double seconds = combine_times(sweep, (world_time() - began) / options->iterations);

    size_t own_wrong = 0;
    for (int i = 0; i < options->checks; i++)
        require(sweep, verify_allreduce(sweep->world, sweep->backend, operation, source,
                                        sweep->verifications++, &own_wrong));

    int ranks = sweep->world->size * sweep->backend->devices;
    double algbw = (double)operation_bytes(operation) / seconds / 1e9;
    struct measurement measurement = {
        .seconds = seconds,
        .algbw = algbw,
        .busbw = algbw * 2 * (ranks - 1) / ranks,
        .wrong = (size_t)world_reduce(sweep->world, (double)own_wrong, COMBINE_SUM),
    };
    sweep->own_wrong += own_wrong;
    sweep->wrong += measurement.wrong;
    sweep->busbw_total += measurement.busbw;
    sweep->measurements++;
    return measurement;
}

static size_t next_size(const struct options *options, size_t size)
{
    if (options->step_factor == 1)
        return size + options->step_bytes;
    if (size == 0)
        return 1;
    return size > SIZE_MAX / options->step_factor ? SIZE_MAX : size * options->step_factor;
}

/* Whether a sweep without -e should end here. Time grows no faster than the size does. */
static bool out_of_time(const struct sweep *sweep, double elapsed, double last_row, double growth)
{
    return sweep->options->max_bytes == 0 &&
           world_reduce(sweep->world, elapsed + last_row * growth, COMBINE_MAX) >
               sweep->backend->default_seconds;
}

static void sweep_sizes(struct sweep *sweep, enum element_type type, enum reduction reduction)
{
    const struct options *options = sweep->options;
    struct row row = {.operation = {type, reduction, options->min_bytes / element_size(type)}};
    /* The first collective makes the connections, which must not use up the sweep's time. */
    run_operations(sweep, &row.operation, BUFFER_SEND, 1);

    double began = world_time();
    for (size_t size = options->min_bytes;;) {
        double row_began = world_time();
        row.operation.count = size / element_size(type);
        run_operations(sweep, &row.operation, BUFFER_SEND, options->warmups);
        row.out_of_place = measure(sweep, &row.operation, BUFFER_SEND);
        row.in_place = measure(sweep, &row.operation, BUFFER_RESULT);
        table_row(sweep->world, &row, options->checks > 0);

        size = next_size(options, size);
        if (size > sweep->max_bytes)
            return;
        double now = world_time();
        if (out_of_time(sweep, now - began, now - row_began, options->step_factor)) {
            table_note(sweep->world, "Stopped here to keep the run short; -e SIZE goes further");
            return;
        }
    }
}

static size_t wanted_max_bytes(const struct backend *backend, const struct options *options)
{
    if (options->max_bytes)
        return options->max_bytes;
    return options->min_bytes > backend->default_max_bytes ? options->min_bytes
                                                           : backend->default_max_bytes;
}

bool sweep_run(const struct world *world, struct backend *backend, const struct options *options)
{
    struct problem problem = {0};
    if (backend->capacity < options->min_bytes)
        problem_set(&problem, "lower -b, or free some memory",
                    "there is no room for buffers of %zu bytes", options->min_bytes);
    if (!world_agree(world, &problem))
        return false;

    size_t wanted = wanted_max_bytes(backend, options);
    size_t capacity = (size_t)world_reduce(world, (double)backend->capacity, COMBINE_MIN);
    struct sweep sweep = {world, backend, options, wanted < capacity ? wanted : capacity};
    backend->methods->allocate(backend, sweep.max_bytes);
    if (!world_agree(world, &backend->problem))
        return false;

    table_header(world, backend, options, sweep.max_bytes);
    if (capacity < wanted)
        table_note(world, "maxBytes was lowered to fit the memory");
    for (int type = options->types.first; type <= options->types.last; type++)
        for (int op = options->reductions.first; op <= options->reductions.last; op++)
            sweep_sizes(&sweep, type, op);
    table_footer(world, sweep.wrong, sweep.busbw_total / (double)sweep.measurements);

    if (sweep.own_wrong)
        problem_set(&problem,
                    "do not train on these hosts until it passes; run on fewer hosts to find the "
                    "device or link at fault",
                    "the allreduce gave wrong results");
    return world_agree(world, &problem);
}
