#include "../host_backend.h"

#include "../deadline.h"
#include "../sysfile.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct host_backend {
    struct backend base;
    int rank;
    char *buffers[BUFFER_COUNT];
    MPI_Datatype types[TYPE_COUNT];
    MPI_Op ops[TYPE_COUNT][REDUCE_COUNT];
};

/* MPI has no 16-bit floating types. Its callbacks take no context, so each pair needs its own. */
#define SHORT_FLOAT_OP(name, type, expression) \
    static void name(void *in, void *inout, int *count, MPI_Datatype *datatype) \
    { \
        (void)datatype; \
        for (int i = 0; i < *count; i++) { \
            double a = element_load(type, in, i); \
            double b = element_load(type, inout, i); \
            element_store(type, inout, i, expression); \
        } \
    }

SHORT_FLOAT_OP(half_sum, TYPE_HALF, (a + b))
SHORT_FLOAT_OP(half_prod, TYPE_HALF, (a * b))
SHORT_FLOAT_OP(half_max, TYPE_HALF, fmax(a, b))
SHORT_FLOAT_OP(half_min, TYPE_HALF, fmin(a, b))
SHORT_FLOAT_OP(bfloat16_sum, TYPE_BFLOAT16, (a + b))
SHORT_FLOAT_OP(bfloat16_prod, TYPE_BFLOAT16, (a * b))
SHORT_FLOAT_OP(bfloat16_max, TYPE_BFLOAT16, fmax(a, b))
SHORT_FLOAT_OP(bfloat16_min, TYPE_BFLOAT16, fmin(a, b))

static MPI_User_function *const own_ops[TYPE_COUNT][REDUCE_COUNT] = {
    [TYPE_HALF] = {half_sum, half_prod, half_max, half_min, half_sum},
    [TYPE_BFLOAT16] = {bfloat16_sum, bfloat16_prod, bfloat16_max, bfloat16_min, bfloat16_sum},
};

static void map_to_mpi(struct host_backend *host)
{
    const MPI_Datatype types[TYPE_COUNT] = {
        MPI_INT8_T,   MPI_UINT8_T,  MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
        MPI_UINT64_T, MPI_UINT16_T, MPI_FLOAT,   MPI_DOUBLE,   MPI_UINT16_T,
    };
    const MPI_Op ops[REDUCE_COUNT] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_SUM};
    for (int type = 0; type < TYPE_COUNT; type++) {
        host->types[type] = types[type];
        for (int reduction = 0; reduction < REDUCE_COUNT; reduction++) {
            host->ops[type][reduction] = ops[reduction];
            if (own_ops[type][reduction])
                MPI_Op_create(own_ops[type][reduction], true, &host->ops[type][reduction]);
        }
    }
}

static double read_limit(const char *folder, const char *name, const char *label)
{
    double limit = sysfile_number(folder, name, label);
    return limit > 0 ? limit : INFINITY;
}

static size_t buffer_capacity(const struct world *world)
{
    double memory = read_limit("/proc", "meminfo", "MemAvailable:") * 1024;
    memory = fmin(memory, read_limit("/sys/fs/cgroup", "memory.max", ""));
    memory = fmin(memory, read_limit("/sys/fs/cgroup/memory", "memory.limit_in_bytes", ""));
    /* Take a quarter, since MPI makes copies of its own. It also counts elements in an int. */
    return (size_t)fmin(memory / 4 / BUFFER_COUNT / world->local_size, INT_MAX);
}

static bool host_allocate(struct backend *backend, size_t size)
{
    struct host_backend *host = (struct host_backend *)backend;
    for (int i = 0; i < BUFFER_COUNT; i++) {
        host->buffers[i] = malloc(size);
        if (!host->buffers[i])
            return problem_set(&backend->problem, "lower -e", "cannot allocate %zu bytes", size);
        /* The compiler would turn memset into calloc, and leave the page faults to be timed. */
        explicit_bzero(host->buffers[i], size);
    }
    return true;
}

static char *address(struct backend *backend, enum buffer buffer, size_t offset)
{
    return ((struct host_backend *)backend)->buffers[buffer] + offset;
}

static bool host_write(struct backend *backend, struct region region, const void *data)
{
    memcpy(address(backend, region.buffer, region.offset), data, region.size);
    return true;
}

static bool host_read(struct backend *backend, struct region region, void *data)
{
    memcpy(data, address(backend, region.buffer, region.offset), region.size);
    return true;
}

static bool host_start(struct backend *backend, const struct operation *operation,
                       enum buffer source, size_t offset)
{
    struct host_backend *host = (struct host_backend *)backend;
    enum element_type type = operation->type;
    struct layout layout = operation_layout(operation, host->rank, source == BUFFER_RESULT);
    char *start = address(backend, BUFFER_RESULT, offset), *result = start + layout.result_offset;
    const void *input = source == BUFFER_RESULT ? MPI_IN_PLACE : address(backend, source, offset);
    int count = (int)operation->count;
    MPI_Datatype datatype = host->types[type];
    MPI_Op op = host->ops[type][operation->reduction];
    deadline_enter(STAGE_MPI_COLLECTIVE);
    switch (operation->collective) {
    case COLLECTIVE_ALLREDUCE:
        MPI_Allreduce(input, result, count, datatype, op, MPI_COMM_WORLD);
        break;
    case COLLECTIVE_ALLGATHER:
        MPI_Allgather(input, count, datatype, result, count, datatype, MPI_COMM_WORLD);
        break;
    case COLLECTIVE_REDUCE_SCATTER:
        /* In place, MPI leaves a rank's part at the start, and NCCL where the input had it. */
        MPI_Reduce_scatter_block(input, start, count, datatype, op, MPI_COMM_WORLD);
        if (result != start)
            memcpy(result, start, layout.result_size);
        break;
    case COLLECTIVE_BROADCAST:
        if (host->rank == 0 && source != BUFFER_RESULT)
            memcpy(result, input, layout.result_size);
        MPI_Bcast(result, count, datatype, 0, MPI_COMM_WORLD);
        break;
    default:
        MPI_Alltoall(input, count, datatype, result, count, datatype, MPI_COMM_WORLD);
    }
    if (operation->reduction == REDUCE_AVG && operation->ranks > 1)
        for (size_t i = 0; i < operation->count; i++)
            element_store(type, result, i, element_load(type, result, i) / operation->ranks);
    return true;
}

/* MPI's collective has finished by the time it returns. */
static bool host_wait(struct backend *backend)
{
    (void)backend;
    return true;
}

static const char *host_device_name(const struct backend *backend, int device)
{
    (void)backend;
    (void)device;
    return "cpu [host memory]";
}

static void host_close(struct backend *backend)
{
    struct host_backend *host = (struct host_backend *)backend;
    for (int type = 0; type < TYPE_COUNT; type++)
        for (int reduction = 0; reduction < REDUCE_COUNT; reduction++)
            if (own_ops[type][reduction])
                MPI_Op_free(&host->ops[type][reduction]);
    for (int i = 0; i < BUFFER_COUNT; i++)
        free(host->buffers[i]);
    free(host);
}

struct backend *host_backend_open(const struct world *world, enum collective collective,
                                  const char *reason)
{
    static const struct backend_methods methods = {
        host_allocate, host_write, host_read, host_start, host_wait, host_device_name, host_close,
    };
    struct host_backend *host = world_allocate(world, 1, sizeof *host);
    host->base = (struct backend){
        .methods = &methods,
        .devices = 1,
        .capacity = buffer_capacity(world),
        .default_max_bytes = 32 << 20,
        .default_seconds = 8,
    };
    snprintf(host->base.title, sizeof host->base.title, "%s on host memory (%s)",
             collectives[collective].mpi_name, reason);
    host->rank = world->rank;
    map_to_mpi(host);
    return &host->base;
}
