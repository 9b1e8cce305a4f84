#include "gpu_backend.h"

#include "deadline.h"
#include "program.h"

#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUS_ID_SIZE = 32
};

struct gpu {
    int device;
    char bus_id[BUS_ID_SIZE];
    char name[160];
    struct CUctx_st *context;
    struct CUstream_st *stream;
    struct ncclComm *communicator;
    device_address buffers[BUFFER_COUNT];
};

struct gpu_backend {
    struct backend base;
    struct driver driver;
    struct nccl nccl;
    const char *collective_name;
    int first_rank;
    int sharers; /* the most ranks that one of these GPUs serves */
    struct gpu gpus[];
};

/* Each makes one call and is true if it succeeded. */
#define DRIVER(self, function, ...) \
    driver_check(&(self)->driver, (self)->driver.api.function(__VA_ARGS__), #function, \
                 &(self)->base.problem)
#define NCCL(self, function, ...) \
    nccl_check(&(self)->nccl, (self)->nccl.api.function(__VA_ARGS__), #function, \
               &(self)->base.problem)

static bool use_gpu(struct gpu_backend *self, const struct gpu *gpu)
{
    deadline_enter(STAGE_DRIVER);
    return DRIVER(self, cuCtxSetCurrent, gpu->context);
}

static bool gpu_allocate(struct backend *backend, size_t size)
{
    struct gpu_backend *self = (struct gpu_backend *)backend;
    for (struct gpu *gpu = self->gpus; gpu < self->gpus + backend->devices; gpu++)
        for (int i = 0; i < BUFFER_COUNT; i++)
            if (!use_gpu(self, gpu) || !DRIVER(self, cuMemAlloc, &gpu->buffers[i], size) ||
                !DRIVER(self, cuMemsetD8, gpu->buffers[i], 0, size) ||
                !DRIVER(self, cuCtxSynchronize, ))
                return false;
    return true;
}

static bool gpu_write(struct backend *backend, struct region region, const void *data)
{
    struct gpu_backend *self = (struct gpu_backend *)backend;
    const struct gpu *gpu = &self->gpus[region.device];
    device_address target = gpu->buffers[region.buffer] + region.offset;
    /* The copy may return before it lands, and our stream does not wait for it. */
    return use_gpu(self, gpu) && DRIVER(self, cuMemcpyHtoD, target, data, region.size) &&
           DRIVER(self, cuCtxSynchronize, );
}

static bool gpu_read(struct backend *backend, struct region region, void *data)
{
    struct gpu_backend *self = (struct gpu_backend *)backend;
    const struct gpu *gpu = &self->gpus[region.device];
    device_address source = gpu->buffers[region.buffer] + region.offset;
    return use_gpu(self, gpu) && DRIVER(self, cuMemcpyDtoH, data, source, region.size);
}

static char *pointer(const struct gpu *gpu, enum buffer buffer, size_t offset)
{
    return (char *)(uintptr_t)(gpu->buffers[buffer] + offset);
}

static bool enqueue(struct gpu_backend *self, const struct gpu *gpu,
                    const struct operation *operation, const char *input, char *result)
{
    size_t count = operation->count, part = operation_part_bytes(operation);
    unsigned type = operation->type, op = operation->reduction;
    struct ncclComm *communicator = gpu->communicator;
    switch (operation->collective) {
    case COLLECTIVE_ALLREDUCE:
        return NCCL(self, ncclAllReduce, input, result, count, type, op, communicator, gpu->stream);
    case COLLECTIVE_ALLGATHER:
        return NCCL(self, ncclAllGather, input, result, count, type, communicator, gpu->stream);
    case COLLECTIVE_REDUCE_SCATTER:
        return NCCL(self, ncclReduceScatter, input, result, count, type, op, communicator,
                    gpu->stream);
    case COLLECTIVE_BROADCAST:
        return NCCL(self, ncclBroadcast, input, result, count, type, 0, communicator, gpu->stream);
    default:
        for (int peer = 0; peer < operation->ranks; peer++)
            if (!NCCL(self, ncclSend, input + peer * part, count, type, peer, communicator,
                      gpu->stream) ||
                !NCCL(self, ncclRecv, result + peer * part, count, type, peer, communicator,
                      gpu->stream))
                return false;
        return true;
    }
}

static bool gpu_start(struct backend *backend, const struct operation *operation,
                      enum buffer source, size_t offset)
{
    struct gpu_backend *self = (struct gpu_backend *)backend;
    bool grouped = backend->devices > 1 || operation->collective == COLLECTIVE_ALLTOALL;
    deadline_enter(STAGE_NCCL_COLLECTIVE);
    if (grouped && !NCCL(self, ncclGroupStart, ))
        return false;
    for (int i = 0; i < backend->devices; i++) {
        const struct gpu *gpu = &self->gpus[i];
        struct layout layout =
            operation_layout(operation, self->first_rank + i, source == BUFFER_RESULT);
        if (!enqueue(self, gpu, operation, pointer(gpu, source, offset + layout.input_offset),
                     pointer(gpu, BUFFER_RESULT, offset + layout.result_offset)))
            return false;
    }
    return !grouped || NCCL(self, ncclGroupEnd, );
}

static bool communicators_healthy(struct gpu_backend *self)
{
    for (struct gpu *gpu = self->gpus; gpu < self->gpus + self->base.devices; gpu++) {
        unsigned state = NCCL_OK;
        if (!NCCL(self, ncclCommGetAsyncError, gpu->communicator, &state) ||
            !nccl_check(&self->nccl, state, self->collective_name, &self->base.problem))
            return false;
    }
    return true;
}

/* Polls, because after a network error the stream never ends and only NCCL knows why. */
static bool gpu_wait(struct backend *backend)
{
    struct gpu_backend *self = (struct gpu_backend *)backend;
    deadline_enter(STAGE_NCCL_COLLECTIVE);
    for (struct gpu *gpu = self->gpus; gpu < self->gpus + backend->devices; gpu++) {
        if (backend->devices > 1 && !DRIVER(self, cuCtxSetCurrent, gpu->context))
            return false;
        unsigned state;
        while ((state = self->driver.api.cuStreamQuery(gpu->stream)) == DRIVER_NOT_READY) {
            if (!communicators_healthy(self))
                return false;
            sched_yield(); /* NCCL's network threads may need this core */
        }
        if (!driver_check(&self->driver, state, self->collective_name, &backend->problem))
            return false;
    }
    return true;
}

static const char *gpu_device_name(const struct backend *backend, int device)
{
    return ((const struct gpu_backend *)backend)->gpus[device].name;
}

/* The results are complete by now, so a failure to let go is not worth failing the run. */
static void gpu_close(struct backend *backend)
{
    struct gpu_backend *self = (struct gpu_backend *)backend;
    const struct driver_api *driver = &self->driver.api;
    deadline_enter(STAGE_NCCL_SHUTDOWN);
    for (struct gpu *gpu = self->gpus; gpu < self->gpus + backend->devices; gpu++)
        if (gpu->communicator)
            self->nccl.api.ncclCommDestroy(gpu->communicator);
    for (struct gpu *gpu = self->gpus; gpu < self->gpus + backend->devices; gpu++) {
        if (!gpu->context)
            continue;
        use_gpu(self, gpu);
        for (int i = 0; i < BUFFER_COUNT; i++)
            if (gpu->buffers[i])
                driver->cuMemFree(gpu->buffers[i]);
        if (gpu->stream)
            driver->cuStreamDestroy(gpu->stream);
        driver->cuDevicePrimaryCtxRelease(gpu->device);
    }
    free(self);
}

static void identify_gpus(struct gpu_backend *self, const struct world *world)
{
    deadline_enter(STAGE_DRIVER);
    for (int i = 0; i < self->base.devices; i++) {
        struct gpu *gpu = &self->gpus[i];
        /* Wraps around, since a scheduler may show each process only its own GPUs. */
        int ordinal = (world->local_rank * self->base.devices + i) % self->driver.gpus;
        char model[96], bus_id[sizeof gpu->bus_id];
        if (!DRIVER(self, cuDeviceGet, &gpu->device, ordinal) ||
            !DRIVER(self, cuDeviceGetName, model, sizeof model, gpu->device) ||
            !DRIVER(self, cuDeviceGetPCIBusId, bus_id, sizeof bus_id, gpu->device))
            return;
        memcpy(gpu->bus_id, bus_id, sizeof bus_id);
        snprintf(gpu->name, sizeof gpu->name, "%2d [%s] %s", ordinal, bus_id, model);
    }
}

/* Which GPU a rank has taken. */
struct claim {
    int leader;
    unsigned host_id; /* a hash of NCCL_HOSTID, with which ranks of one GPU pass for two hosts */
    char bus_id[BUS_ID_SIZE];
};

static unsigned hash_of(const char *text)
{
    unsigned hash = 0;
    for (; text && *text; text++)
        hash = hash * 257 + (unsigned char)*text;
    return hash;
}

static bool same_gpu(const struct claim *a, const struct claim *b)
{
    return a->leader == b->leader && strncmp(a->bus_id, b->bus_id, BUS_ID_SIZE) == 0;
}

static void refuse_shared_gpus(struct gpu_backend *self, const struct world *world)
{
    int count = self->base.devices;
    struct claim *own = world_allocate(world, count, sizeof *own);
    for (int i = 0; i < count; i++) {
        own[i] = (struct claim){world->leader, hash_of(getenv("NCCL_HOSTID"))};
        memcpy(own[i].bus_id, self->gpus[i].bus_id, BUS_ID_SIZE);
    }
    struct claim *all = world_share(world, own, count * sizeof *own);
    int needed = 0, distinct = 0;
    bool clashes = false;
    for (int i = 0; i < world->size * count; i++) {
        if (all[i].leader != world->leader)
            continue;
        int earlier = 0;
        for (int j = 0; j < i; j++) {
            earlier += same_gpu(&all[i], &all[j]);
            clashes |= same_gpu(&all[i], &all[j]) && all[i].host_id == all[j].host_id;
        }
        needed++;
        distinct += earlier == 0;
        if (earlier >= self->sharers)
            self->sharers = earlier + 1;
    }
    if (clashes)
        problem_set(&self->base.problem,
                    "give each host no more slots than it has GPUs, counting -g for each slot, "
                    "and check CUDA_VISIBLE_DEVICES" OR_USE_CPU,
                    "%d ranks would share %d GPU%s, but NCCL needs one for each", needed, distinct,
                    distinct == 1 ? "" : "s");
    free(all);
    free(own);
}

static void open_gpus(struct gpu_backend *self)
{
    for (struct gpu *gpu = self->gpus; gpu < self->gpus + self->base.devices; gpu++) {
        deadline_enter(STAGE_DRIVER);
        /* NCCL's CUDA runtime adopts the primary context that is current. */
        if (!DRIVER(self, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device) ||
            !use_gpu(self, gpu) ||
            !DRIVER(self, cuStreamCreate, &gpu->stream, DRIVER_STREAM_NON_BLOCKING))
            return;
    }
}

static bool connect_gpus(struct gpu_backend *self, const struct world *world)
{
    nccl_id id = {0};
    deadline_enter(STAGE_NCCL_SETUP);
    if (world->rank == 0 && !NCCL(self, ncclGetUniqueId, &id))
        return false;
    world_broadcast(&id, sizeof id);

    int count = self->base.devices;
    deadline_enter(STAGE_NCCL_SETUP);
    if (!NCCL(self, ncclGroupStart, ))
        return false;
    for (int i = 0; i < count; i++)
        if (!DRIVER(self, cuCtxSetCurrent, self->gpus[i].context) ||
            !NCCL(self, ncclCommInitRank, &self->gpus[i].communicator, world->size * count, id,
                  self->first_rank + i))
            return false;
    return nccl_check(&self->nccl, self->nccl.api.ncclGroupEnd(), "NCCL's set-up",
                      &self->base.problem);
}

static bool measure_capacity(struct gpu_backend *self)
{
    self->base.capacity = SIZE_MAX;
    for (struct gpu *gpu = self->gpus; gpu < self->gpus + self->base.devices; gpu++) {
        size_t available, total;
        if (!use_gpu(self, gpu) || !DRIVER(self, cuMemGetInfo, &available, &total))
            return false;
        /* One share is left for NCCL, which allocates more at the first collective. */
        size_t share = available / (BUFFER_COUNT + 1) / self->sharers;
        if (share < self->base.capacity)
            self->base.capacity = share;
    }
    return true;
}

static bool claim_gpus(struct gpu_backend *self, const struct world *world)
{
    identify_gpus(self, world);
    if (!world_agree(world, &self->base.problem))
        return false;
    refuse_shared_gpus(self, world);
    if (!world_agree(world, &self->base.problem))
        return false;
    open_gpus(self);
    return world_agree(world, &self->base.problem);
}

struct backend *gpu_backend_open(const struct world *world, const struct driver *driver,
                                 const struct nccl *nccl, const struct options *options)
{
    static const struct backend_methods methods = {
        gpu_allocate, gpu_write, gpu_read, gpu_start, gpu_wait, gpu_device_name, gpu_close,
    };
    int count = options->gpus;
    struct gpu_backend *self = world_allocate(world, 1, sizeof *self + count * sizeof *self->gpus);
    self->base = (struct backend){
        .methods = &methods,
        .devices = count,
        .default_max_bytes = 1 << 30,
        .default_seconds = 20,
    };
    self->collective_name = collectives[options->collective].nccl_name;
    self->first_rank = world->rank * count;
    char version[sizeof self->base.nccl_version];
    snprintf(version, sizeof version, "%d.%d.%d", nccl->major, nccl->minor, nccl->patch);
    memcpy(self->base.nccl_version, version, sizeof version);
    snprintf(self->base.title, sizeof self->base.title, "%s, NCCL %s from %s",
             self->collective_name, version, nccl->path);
    self->driver = *driver;
    self->nccl = *nccl;

    if (!claim_gpus(self, world)) {
        gpu_close(&self->base);
        return NULL;
    }
    /* No agreeing from here on: the others may be inside NCCL, waiting for this process. */
    if (!connect_gpus(self, world) || !measure_capacity(self))
        world_abort(world, &self->base.problem);
    return &self->base;
}
