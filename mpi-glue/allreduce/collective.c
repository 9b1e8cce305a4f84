#include "collective.h"

enum {
    PART_ALIGNMENT = 16
};

const struct collective_traits collectives[COLLECTIVE_COUNT] = {
    [COLLECTIVE_ALLREDUCE] = {"allreduce", "ncclAllReduce", "MPI_Allreduce", .reduces = true},
    [COLLECTIVE_ALLGATHER] = {"allgather", "ncclAllGather", "MPI_Allgather",
                              .receives_parts = true},
    [COLLECTIVE_REDUCE_SCATTER] = {"reduce-scatter", "ncclReduceScatter",
                                   "MPI_Reduce_scatter_block", .reduces = true,
                                   .sends_parts = true},
    [COLLECTIVE_BROADCAST] = {"broadcast", "ncclBroadcast", "MPI_Bcast"},
    [COLLECTIVE_ALLTOALL] = {"alltoall", "ncclSend and ncclRecv", "MPI_Alltoall",
                             .sends_parts = true, .receives_parts = true},
};

static bool has_parts(const struct operation *operation)
{
    const struct collective_traits *traits = &collectives[operation->collective];
    return traits->sends_parts || traits->receives_parts;
}

void operation_resize(struct operation *operation, size_t bytes)
{
    if (has_parts(operation))
        bytes = bytes / operation->ranks / PART_ALIGNMENT * PART_ALIGNMENT;
    operation->count = bytes / element_size(operation->type);
}

size_t operation_part_bytes(const struct operation *operation)
{
    return operation->count * element_size(operation->type);
}

size_t operation_bytes(const struct operation *operation)
{
    return operation_part_bytes(operation) * (has_parts(operation) ? operation->ranks : 1);
}

struct layout operation_layout(const struct operation *operation, int rank, bool in_place)
{
    const struct collective_traits *traits = &collectives[operation->collective];
    size_t part = operation_part_bytes(operation), whole = operation_bytes(operation);
    /* In place, the smaller of the two is this rank's part of the larger. */
    size_t own_part = in_place && has_parts(operation) ? rank * part : 0;
    return (struct layout){
        .input_offset = traits->sends_parts ? 0 : own_part,
        .input_size = traits->sends_parts ? whole : part,
        .result_offset = traits->receives_parts ? 0 : own_part,
        .result_size = traits->receives_parts ? whole : part,
    };
}

const char *operation_reduction_name(const struct operation *operation)
{
    return collectives[operation->collective].reduces ? reduction_names[operation->reduction]
                                                      : "none";
}

double operation_algbw(const struct operation *operation, double seconds)
{
    return (double)operation_bytes(operation) / seconds;
}

double operation_busbw(const struct operation *operation, double seconds)
{
    double algbw = operation_algbw(operation, seconds);
    if (operation->collective == COLLECTIVE_BROADCAST)
        return algbw;
    int passes = operation->collective == COLLECTIVE_ALLREDUCE ? 2 : 1;
    return algbw * passes * (operation->ranks - 1) / operation->ranks;
}
