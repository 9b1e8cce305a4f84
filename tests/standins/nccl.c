/* A stand-in libnccl.so.2 that really reduces across ranks, and aborts on misuse. */
#include "fabric.h"
#include "reduce.h"
#include "standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    QUEUE_SIZE = 1024
};

struct ncclComm {
    CUcontext context;
    int rank;
    bool ready;
};

/* One allreduce, on all of this process's GPUs. */
struct collective {
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    const void *inputs[STANDIN_MAX_GPUS];
    void *results[STANDIN_MAX_GPUS];
    int calls;
};

static struct ncclComm communicators[STANDIN_MAX_GPUS];
static int gpus, ranks;
static ncclUniqueId job_id;
static bool is_set_up, has_lost_a_peer;
static int group_depth;
static struct collective grouped;
static struct collective queue[QUEUE_SIZE];
static size_t queue_head;
static const char *last_error = "";

static void *allocate(size_t size)
{
    void *memory = calloc(size + 1, 1);
    standin_require(memory, "there is enough host memory");
    return memory;
}

static void deliver(const struct collective *collective, const char *result, size_t size)
{
    static char *previous;
    static size_t previous_size;
    bool stale = standin_fault("stale") && previous && previous_size == size;
    for (int gpu = 0; gpu < gpus && !standin_fault("unwritten"); gpu++)
        memcpy(collective->results[gpu], stale ? previous : result, size);
    free(previous);
    previous = memcpy(allocate(size), result, size);
    previous_size = size;

    /* The smallest error there is: the lowest bit of the last element on the last GPU. */
    if (standin_fault("wrong-element") && size > 0)
        ((char *)collective->results[gpus - 1])[size - reduce_element_size(collective->type)] ^= 1;
}

static void run_next(void)
{
    if (standin_fault("collective-hang") || standin_fault("network-error") || has_lost_a_peer)
        return;
    const struct collective *collective = &queue[queue_head % QUEUE_SIZE];
    size_t size = collective->count * reduce_element_size(collective->type);
    char *inputs = allocate(size * ranks);
    for (int gpu = 0; gpu < gpus; gpu++)
        memcpy(inputs + size * communicators[gpu].rank, collective->inputs[gpu], size);
    struct call call = {collective->count, collective->type, collective->op};
    has_lost_a_peer = !fabric_share(&call, inputs, size * gpus);
    if (has_lost_a_peer) {
        free(inputs);
        return;
    }
    queue_head++;
    standin_work.pending--;

    char *result = allocate(size);
    reduce_arrays(result, inputs, standin_fault("missing-rank") ? ranks - 1 : ranks,
                  collective->count, collective->type, collective->op);
    deliver(collective, result, size);
    free(result);
    free(inputs);
}

static ncclResult_t finish_setup(void)
{
    if (standin_fault("setup-error")) {
        last_error = "stand-in found no interface";
        return ncclSystemError;
    }
    while (standin_fault("setup-hang"))
        pause();

    int process = communicators[0].rank / gpus;
    standin_require(ranks % gpus == 0, "every rank joins, a process's in one group");
    if (!fabric_join(&job_id, process, ranks / gpus))
        return ncclRemoteError;
    is_set_up = true;
    for (int gpu = 0; gpu < gpus; gpu++) {
        standin_require(communicators[gpu].rank == process * gpus + gpu, "ranks are in order");
        communicators[gpu].ready = true;
    }
    standin_work.run_next = run_next;
    return ncclSuccess;
}

/* Acts on the calls so far, unless a group is still open. */
static ncclResult_t submit(void)
{
    if (group_depth > 0)
        return ncclSuccess;
    if (gpus > 0 && !is_set_up)
        return finish_setup();
    if (grouped.calls > 0) {
        standin_require(grouped.calls == gpus, "a group has one call for each GPU");
        while (standin_work.pending == QUEUE_SIZE)
            run_next();
        queue[(queue_head + standin_work.pending++) % QUEUE_SIZE] = grouped;
        grouped = (struct collective){0};
    }
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = (int)standin_setting("STANDIN_NCCL_VERSION", NCCL_VERSION_CODE);
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "stand-in remote error" : "stand-in system error";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    fabric_listen(uniqueId);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    standin_require(commId.internal[NCCL_UNIQUE_ID_BYTES - 1] == '#',
                    "the id comes from ncclGetUniqueId");
    standin_require(!is_set_up, "set-up happens once");
    CUcontext context = standin_current_context();
    for (int gpu = 0; gpu < gpus; gpu++)
        standin_require(communicators[gpu].context != context, "a GPU has one rank");
    communicators[gpus] = (struct ncclComm){context, rank};
    *comm = &communicators[gpus++];
    ranks = nranks;
    job_id = commId;
    return submit();
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    standin_require(comm->ready, "a communicator is set up before it is used");
    *asyncError = standin_fault("network-error") || has_lost_a_peer ? ncclRemoteError : ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    standin_require(comm->ready, "a communicator is destroyed once");
    standin_require(standin_work.pending == 0, "collectives finish before their communicator");
    standin_require(comm->context->references > 0, "a communicator ends before its context");
    comm->ready = false;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    standin_require(group_depth-- > 0, "a group is started before it ends");
    return submit();
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    standin_require(comm->ready, "a communicator is set up before it is used");
    standin_require(stream->context == comm->context, "the stream is on the communicator's GPU");
    standin_require(!comm->context->write_in_flight, "writes land before a collective starts");
    standin_require(reduce_element_size(datatype) > 0 && op < ncclNumOps, "type and op are known");

    size_t size = count * reduce_element_size(datatype);
    ptrdiff_t gpu = comm - communicators;
    standin_require(!grouped.results[gpu], "a group has one call for each GPU");
    grouped.inputs[gpu] = standin_memory(comm->context, (CUdeviceptr)sendbuff, size);
    grouped.results[gpu] = standin_memory(comm->context, (CUdeviceptr)recvbuff, size);
    grouped.count = count;
    grouped.type = datatype;
    grouped.op = op;
    grouped.calls++;
    return submit();
}
