/* NCCL's arithmetic. It shares no code with the benchmark, so that each checks the other. */
#pragma once

#include <nccl.h>

size_t reduce_element_size(ncclDataType_t type);

/* INPUTS holds RANKS arrays of COUNT elements, one after another. */
void reduce_arrays(void *result, const void *inputs, int ranks, size_t count, ncclDataType_t type,
                   ncclRedOp_t op);
