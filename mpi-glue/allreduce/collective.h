/* The collectives that can be measured, with the sizes and formulas of nccl-tests. */
#pragma once

#include "element.h"

enum collective {
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_BROADCAST, /* from rank 0 */
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_COUNT
};

struct collective_traits {
    const char *name, *nccl_name, *mpi_name;
    bool reduces;
    bool sends_parts, receives_parts; /* one for each rank, rather than a single one */
};

extern const struct collective_traits collectives[COLLECTIVE_COUNT];

/* One collective, apart from where its data lies. */
struct operation {
    enum collective collective;
    enum element_type type;
    enum reduction reduction;
    int ranks;
    size_t count; /* elements in one part */
};

/* Where one rank's input and result lie, in bytes from the start of the operation's memory. */
struct layout {
    size_t input_offset, input_size;
    size_t result_offset, result_size;
};

/* Sets the count, so that the operation takes at most BYTES. */
void operation_resize(struct operation *operation, size_t bytes);

size_t operation_part_bytes(const struct operation *operation);
/* The larger of the input and the result. */
size_t operation_bytes(const struct operation *operation);
struct layout operation_layout(const struct operation *operation, int rank, bool in_place);

/* "sum", or "none" for a collective that only copies. */
const char *operation_reduction_name(const struct operation *operation);

/* Both in bytes a second, for an operation that takes SECONDS. */
double operation_algbw(const struct operation *operation, double seconds);
double operation_busbw(const struct operation *operation, double seconds);
