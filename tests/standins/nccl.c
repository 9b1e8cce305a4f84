/* A stand-in libnccl.so.2 that really reduces across ranks, and aborts on misuse. */
#include "fabric.h"
#include "log.h"
#include "reduce.h"
#include "standin.h"

#include <signal.h>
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

enum kind {
    ALL_REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    BROADCAST,
    ALL_TO_ALL /* the only use of ncclSend and ncclRecv that is known here */
};

/* One collective, on all of this process's GPUs. */
struct collective {
    struct call call;
    const char *inputs[STANDIN_MAX_GPUS];
    char *results[STANDIN_MAX_GPUS];
    int sends[STANDIN_MAX_GPUS], receives[STANDIN_MAX_GPUS];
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

static size_t part_size(const struct call *call)
{
    return call->count * reduce_element_size(call->type);
}

static size_t input_size(const struct call *call)
{
    return part_size(call) * (call->kind == REDUCE_SCATTER || call->kind == ALL_TO_ALL ? ranks : 1);
}

static size_t result_size(const struct call *call)
{
    return part_size(call) * (call->kind == ALL_GATHER || call->kind == ALL_TO_ALL ? ranks : 1);
}

/* INPUTS holds every rank's, one after another. Returns the results of this process's GPUs. */
static char *compute(const struct call *call, const char *inputs)
{
    size_t part = part_size(call), size = result_size(call), stride = input_size(call);
    int present = standin_fault("missing-rank") ? ranks - 1 : ranks;
    char *results = allocate(size * gpus), *reduced = allocate(stride);
    if (call->kind == ALL_REDUCE || call->kind == REDUCE_SCATTER)
        reduce_arrays(reduced, inputs, present, stride / reduce_element_size(call->type),
                      call->type, call->op);
    for (int gpu = 0; gpu < gpus; gpu++) {
        char *result = results + size * gpu;
        size_t own_part = stride > part ? part * communicators[gpu].rank : 0;
        if (call->kind == ALL_REDUCE || call->kind == REDUCE_SCATTER)
            memcpy(result, reduced + own_part, part);
        else if (call->kind == BROADCAST)
            memcpy(result, inputs + part * call->op, part);
        else
            for (int rank = 0; rank < present; rank++)
                memcpy(result + part * rank, inputs + stride * rank + own_part, part);
    }
    free(reduced);
    return results;
}

/* Takes the results. */
static void deliver(const struct collective *collective, char *results)
{
    static char *previous;
    static size_t previous_size;
    size_t size = result_size(&collective->call);
    bool stale = standin_fault("stale") && previous && previous_size == size;
    for (int gpu = 0; gpu < gpus && !standin_fault("unwritten"); gpu++)
        memcpy(collective->results[gpu], (stale ? previous : results) + size * gpu, size);
    free(previous);
    previous = results;
    previous_size = size;

    /* The smallest error there is: the lowest bit of the last element on the last GPU. */
    if (standin_fault("wrong-element") && size > 0)
        collective->results[gpus - 1][size - reduce_element_size(collective->call.type)] ^= 1;
}

static void run_next(void)
{
    if (standin_fault("prints"))
        puts("# from a library");
    if (standin_fault("collective-freeze"))
        raise(SIGSTOP);
    if (standin_fault("collective-hang") || standin_fault("network-error") || has_lost_a_peer)
        return;
    const struct collective *collective = &queue[queue_head % QUEUE_SIZE];
    size_t size = input_size(&collective->call);
    char *inputs = allocate(size * ranks);
    for (int gpu = 0; gpu < gpus; gpu++)
        memcpy(inputs + size * communicators[gpu].rank, collective->inputs[gpu], size);
    has_lost_a_peer = !fabric_share(&collective->call, inputs, size * gpus);
    if (!has_lost_a_peer) {
        deliver(collective, compute(&collective->call, inputs));
        queue_head++;
        standin_work.pending--;
    }
    free(inputs);
}

static ncclResult_t finish_setup(void)
{
    if (standin_fault("setup-error")) {
        last_error = "stand-in found no interface";
        log_warning(last_error);
        return ncclSystemError;
    }
    if (standin_fault("setup-freeze"))
        raise(SIGSTOP);
    while (standin_fault("setup-hang"))
        pause();

    int process = communicators[0].rank / gpus;
    standin_require(ranks % gpus == 0, "every rank joins, a process's in one group");
    if (!fabric_join(&job_id, process, ranks / gpus))
        return ncclRemoteError;
    is_set_up = true;
    log_transport(communicators[0].rank, ranks, gpus);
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
        for (int gpu = 0; gpu < gpus && grouped.call.kind == ALL_TO_ALL; gpu++)
            standin_require(grouped.sends[gpu] == ranks && grouped.receives[gpu] == ranks,
                            "one group sends to every rank and receives from every rank");
        while (standin_work.pending == QUEUE_SIZE && !has_lost_a_peer)
            run_next();
        if (has_lost_a_peer)
            return ncclRemoteError;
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
    return has_lost_a_peer ? "Connection closed by remote peer" : last_error;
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

static char *memory_of(ncclComm_t comm, const void *buffer, size_t size)
{
    return standin_memory(comm->context, (CUdeviceptr)buffer, size);
}

/* Returns the GPU's place in this process. */
static ptrdiff_t admit(struct call call, ncclComm_t comm, cudaStream_t stream)
{
    standin_require(comm->ready, "a communicator is set up before it is used");
    standin_require(stream->context == comm->context, "the stream is on the communicator's GPU");
    standin_require(!comm->context->write_in_flight, "writes land before a collective starts");
    standin_require(reduce_element_size(call.type) > 0, "the type is known");
    standin_require(call.op < (call.kind == BROADCAST ? (size_t)ranks : ncclNumOps),
                    "the op is known, and the root is a rank");
    grouped.call = call;
    return comm - communicators;
}

static ncclResult_t enqueue(struct call call, const void *sendbuff, void *recvbuff, ncclComm_t comm,
                            cudaStream_t stream)
{
    ptrdiff_t gpu = admit(call, comm, stream);
    standin_require(!grouped.results[gpu], "a group has one call for each GPU");
    uintptr_t input = (uintptr_t)sendbuff, result = (uintptr_t)recvbuff;
    size_t own_part = part_size(&call) * comm->rank;
    bool overlap = input < result + result_size(&call) && result < input + input_size(&call);
    standin_require(!overlap || input + (call.kind == REDUCE_SCATTER ? own_part : 0) ==
                                    result + (call.kind == ALL_GATHER ? own_part : 0),
                    "buffers overlap only as NCCL defines in place");
    grouped.inputs[gpu] = memory_of(comm, sendbuff, input_size(&call));
    grouped.results[gpu] = memory_of(comm, recvbuff, result_size(&call));
    grouped.calls++;
    return submit();
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    return enqueue((struct call){count, datatype, op, ALL_REDUCE}, sendbuff, recvbuff, comm,
                   stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    return enqueue((struct call){sendcount, datatype, 0, ALL_GATHER}, sendbuff, recvbuff, comm,
                   stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream)
{
    return enqueue((struct call){recvcount, datatype, op, REDUCE_SCATTER}, sendbuff, recvbuff, comm,
                   stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    return enqueue((struct call){count, datatype, root, BROADCAST}, sendbuff, recvbuff, comm,
                   stream);
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    ptrdiff_t gpu = admit((struct call){count, datatype, 0, ALL_TO_ALL}, comm, stream);
    size_t part = part_size(&grouped.call);
    if (peer == 0) {
        grouped.inputs[gpu] = memory_of(comm, sendbuff, part * ranks);
        grouped.calls++;
    }
    standin_require(peer == grouped.sends[gpu]++ &&
                        memory_of(comm, sendbuff, part) == grouped.inputs[gpu] + part * peer,
                    "parts are sent in the order of the ranks");
    return submit();
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    ptrdiff_t gpu = admit((struct call){count, datatype, 0, ALL_TO_ALL}, comm, stream);
    size_t part = part_size(&grouped.call);
    if (peer == 0)
        grouped.results[gpu] = memory_of(comm, recvbuff, part * ranks);
    standin_require(peer == grouped.receives[gpu]++ &&
                        memory_of(comm, recvbuff, part) == grouped.results[gpu] + part * peer,
                    "parts are received in the order of the ranks");
    return submit();
}
