#include "sweep.h"

#include "deadline.h"
#include "record.h"
#include "results.h"
#include "table.h"
#include "units.h"

#include <stdint.h>
#include <stdlib.h>

static size_t next_size(const struct options *options, size_t size)
{
    if (options->step_factor == 1)
        return size + options->step_bytes;
    if (size == 0)
        return 1;
    return size > SIZE_MAX / options->step_factor ? SIZE_MAX : size * options->step_factor;
}

/* Without -b, it passes over the sizes that are too small to give each rank a part. */
static size_t first_size(const struct runner *runner, struct operation *operation)
{
    for (size_t size = runner->options->min_bytes;; size *= 2) {
        operation_resize(operation, size);
        if (runner->options->has_min_bytes || operation->count > 0 ||
            size * 2 > runner->buffer_bytes)
            return size;
    }
}

/* Whether a sweep without -e should end here. Time grows no faster than the size does. */
static bool out_of_time(const struct runner *runner, double elapsed, double last_row)
{
    double then = elapsed + last_row * runner->options->step_factor;
    return runner->options->max_bytes == 0 &&
           world_reduce(runner->world, then, COMBINE_MAX) > runner->backend->default_seconds;
}

static double algbw_of(const struct row *row)
{
    return operation_algbw(&row->operation, row->out_of_place.seconds);
}

static void add_row(struct sweep *sweep, const struct world *world, struct row row)
{
    sweep->rows = world_grow(world, sweep->rows, sweep->count, sizeof row);
    sweep->rows[sweep->count] = row;
    if (algbw_of(&row) > algbw_of(&sweep->rows[sweep->peak]))
        sweep->peak = sweep->count;
    sweep->count++;
    if (world->rank == 0) {
        table_row(&row);
        results_send_row(&row, &sweep->rows[sweep->peak]);
    }
}

static void sweep_sizes(struct sweep *sweep, struct runner *runner, struct operation operation)
{
    size_t size = first_size(runner, &operation);
    /* The first collective makes the connections, which must not use up the sweep's time. */
    runner_run(runner, &operation, BUFFER_SEND, 1);

    for (double began = seconds_now();;) {
        double row_began = seconds_now();
        operation_resize(&operation, size);
        if (runner->world->rank == 0)
            record_progress("measuring %s of %s, on the way to %s", units_size((double)size).text,
                            element_type_names[operation.type],
                            units_size((double)runner->buffer_bytes).text);
        add_row(sweep, runner->world, runner_measure(runner, &operation));

        size = next_size(runner->options, size);
        if (size > runner->buffer_bytes)
            return;
        double now = seconds_now();
        if (out_of_time(runner, now - began, now - row_began)) {
            table_note(runner->world, "Stopped here to keep the run short; -e SIZE goes further");
            return;
        }
    }
}

struct sweep sweep_run(struct runner *runner)
{
    const struct options *options = runner->options;
    int ranks = runner->world->size * runner->backend->devices;
    struct sweep sweep = {0};
    for (int type = options->types.first; type <= options->types.last; type++)
        for (int op = options->reductions.first; op <= options->reductions.last; op++)
            sweep_sizes(&sweep, runner, (struct operation){options->collective, type, op, ranks});
    return sweep;
}

static size_t wanted_max_bytes(const struct backend *backend, const struct options *options)
{
    if (options->max_bytes)
        return options->max_bytes;
    return options->min_bytes > backend->default_max_bytes ? options->min_bytes
                                                           : backend->default_max_bytes;
}

bool sweep_prepare(struct runner *runner)
{
    const struct world *world = runner->world;
    struct backend *backend = runner->backend;
    struct problem problem = {0};
    if (backend->capacity < runner->options->min_bytes)
        problem_set(&problem, "lower -b, or free some memory",
                    "there is no room for buffers of %zu bytes", runner->options->min_bytes);
    if (!world_agree(world, &problem))
        return false;

    size_t wanted = wanted_max_bytes(backend, runner->options);
    size_t capacity = (size_t)world_reduce(world, (double)backend->capacity, COMBINE_MIN);
    runner->buffer_bytes = wanted < capacity ? wanted : capacity;
    backend->methods->allocate(backend, runner->buffer_bytes);
    if (!world_agree(world, &backend->problem))
        return false;

    /* gpurun takes the lines that follow the first record for the table. */
    if (world->rank == 0)
        results_send_setup(runner);
    table_header(runner);
    if (capacity < wanted)
        table_note(world, "maxBytes was lowered to fit the memory");
    return true;
}
