#include "verify.h"

#include "pattern.h"

#include <stdlib.h>
#include <string.h>

/* The pattern repeats, so checking gigabytes takes only copies and comparisons of one tile. */
struct verification {
    struct backend *backend;
    const struct operation *operation;
    enum buffer source;
    struct pattern pattern;
    size_t element_size;
    void *tile, *actual;
};

static size_t tile_count(const struct verification *run, size_t bytes)
{
    return bytes / run->element_size < PATTERN_PERIOD ? bytes / run->element_size : PATTERN_PERIOD;
}

/* Cuts the first tile off REST. */
static struct region take_tile(const struct verification *run, struct region *rest)
{
    struct region tile = *rest;
    tile.size = tile_count(run, rest->size) * run->element_size;
    rest->offset += tile.size;
    rest->size -= tile.size;
    return tile;
}

static bool fill_with_tile(const struct verification *run, struct region rest)
{
    while (rest.size > 0)
        if (!run->backend->methods->write(run->backend, take_tile(run, &rest), run->tile))
            return false;
    return true;
}

static bool compare_with_tile(const struct verification *run, struct region rest, size_t *wrong)
{
    while (rest.size > 0) {
        struct region region = take_tile(run, &rest);
        if (!run->backend->methods->read(run->backend, region, run->actual))
            return false;
        *wrong += pattern_count_wrong(&run->pattern, run->tile, run->actual,
                                      region.size / run->element_size);
    }
    return true;
}

static bool prepare(const struct verification *run, int device, int rank)
{
    struct layout layout = operation_layout(run->operation, rank, run->source == BUFFER_RESULT);
    /* No right answer has all bits set, so an element that is never written shows. */
    memset(run->tile, 0xff, tile_count(run, layout.result_size) * run->element_size);
    bool input_covers_result =
        run->source == BUFFER_RESULT && layout.input_size >= layout.result_size;
    if (!input_covers_result &&
        !fill_with_tile(run, (struct region){device, BUFFER_RESULT, 0, layout.result_size}))
        return false;
    pattern_input(&run->pattern, rank, 0, run->tile, tile_count(run, layout.input_size));
    return fill_with_tile(
        run, (struct region){device, run->source, layout.input_offset, layout.input_size});
}

/* Each part of the result is the reduction of all ranks' inputs, or a copy of one rank's. */
static bool count_wrong(const struct verification *run, int device, int rank, size_t *wrong)
{
    const struct operation *operation = run->operation;
    const struct collective_traits *traits = &collectives[operation->collective];
    struct layout layout = operation_layout(operation, rank, run->source == BUFFER_RESULT);
    size_t part = operation_part_bytes(operation);
    size_t first = traits->sends_parts ? rank * operation->count : 0;
    for (int sender = 0; sender * part < layout.result_size; sender++) {
        if (traits->reduces)
            pattern_result(&run->pattern, first, run->tile, tile_count(run, part));
        else
            pattern_input(&run->pattern, sender, first, run->tile, tile_count(run, part));
        struct region region = {device, BUFFER_RESULT, layout.result_offset + sender * part, part};
        if (!compare_with_tile(run, region, wrong))
            return false;
    }
    return true;
}

bool verify_operation(const struct world *world, struct backend *backend,
                      const struct operation *operation, enum buffer source, unsigned round,
                      size_t *wrong)
{
    if (operation->count == 0)
        return true;
    struct verification run = {
        backend,
        operation,
        source,
        {operation->type, operation->reduction, operation->ranks, round,
         collectives[operation->collective].reduces},
        element_size(operation->type),
    };
    size_t count = tile_count(&run, operation_bytes(operation));
    run.tile = world_allocate(world, count, run.element_size);
    run.actual = world_allocate(world, count, run.element_size);

    int first_rank = world->rank * backend->devices;
    bool ok = true;
    for (int device = 0; ok && device < backend->devices; device++)
        ok = prepare(&run, device, first_rank + device);
    ok = ok && backend->methods->start(backend, operation, source, 0) &&
         backend->methods->wait(backend);
    for (int device = 0; ok && device < backend->devices; device++)
        ok = count_wrong(&run, device, first_rank + device, wrong);

    free(run.tile);
    free(run.actual);
    return ok;
}
