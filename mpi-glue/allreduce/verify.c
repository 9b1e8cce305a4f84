#include "verify.h"

#include "pattern.h"

#include <stdlib.h>
#include <string.h>

/* The pattern repeats, so that checking gigabytes takes only copies and comparisons. The period
 * is prime, so that a chunk delivered to the wrong place does not line up with it. */
enum {
    PERIOD = 65521
};

struct verification {
    struct backend *backend;
    struct pattern pattern;
    size_t bytes;
    size_t tile_count; /* elements in one period, or in the whole of a smaller array */
    size_t tile_bytes;
    void *tile;
    void *expected;
};

static struct region tile_region(const struct verification *run, int device, enum buffer buffer,
                                 size_t offset)
{
    size_t left = run->bytes - offset;
    return (struct region){device, buffer, offset, left < run->tile_bytes ? left : run->tile_bytes};
}

static bool fill_with_tile(const struct verification *run, int device, enum buffer buffer)
{
    struct backend *backend = run->backend;
    for (size_t offset = 0; offset < run->bytes; offset += run->tile_bytes)
        if (!backend->methods->write(backend, tile_region(run, device, buffer, offset), run->tile))
            return false;
    return true;
}

static bool prepare(const struct verification *run, int device, int rank, enum buffer source)
{
    /* No right answer has all bits set, so an element that is never written shows. */
    memset(run->tile, 0xff, run->tile_bytes);
    if (source != BUFFER_RESULT && !fill_with_tile(run, device, BUFFER_RESULT))
        return false;
    pattern_input(&run->pattern, rank, run->tile, run->tile_count);
    return fill_with_tile(run, device, source);
}

static bool count_wrong(const struct verification *run, int device, size_t *wrong)
{
    for (size_t offset = 0; offset < run->bytes; offset += run->tile_bytes) {
        struct region region = tile_region(run, device, BUFFER_RESULT, offset);
        if (!run->backend->methods->read(run->backend, region, run->tile))
            return false;
        *wrong += pattern_count_wrong(&run->pattern, run->expected, run->tile,
                                      region.size / element_size(run->pattern.type));
    }
    return true;
}

bool verify_allreduce(const struct world *world, struct backend *backend,
                      const struct operation *operation, enum buffer source, unsigned round,
                      size_t *wrong)
{
    size_t tile_count = operation->count < PERIOD ? operation->count : PERIOD;
    if (tile_count == 0)
        return true;
    struct verification run = {
        .backend = backend,
        .pattern = {operation->type, operation->reduction, world->size * backend->devices, round},
        .bytes = operation_bytes(operation),
        .tile_count = tile_count,
        .tile_bytes = tile_count * element_size(operation->type),
        .tile = world_allocate(world, tile_count, element_size(operation->type)),
        .expected = world_allocate(world, tile_count, element_size(operation->type)),
    };
    pattern_result(&run.pattern, run.expected, tile_count);

    bool ok = true;
    for (int device = 0; ok && device < backend->devices; device++)
        ok = prepare(&run, device, world->rank * backend->devices + device, source);
    ok = ok && backend->methods->start(backend, operation, source, 0) &&
         backend->methods->wait(backend);
    for (int device = 0; ok && device < backend->devices; device++)
        ok = count_wrong(&run, device, wrong);

    free(run.tile);
    free(run.expected);
    return ok;
}
