/* Compiles only if gpurun-allreduce's own declarations agree with cuda.h and nccl.h. */

/* Ours come first, because cuda.h turns several function names into macros. */
#include "mpi-glue/allreduce/element.h"
#include "mpi-glue/allreduce/nvidia_api.h"

#include <assert.h>
#include <cuda.h>
#include <nccl.h>

#define SAME_VALUE(ours, theirs) static_assert((long)(ours) == (long)(theirs), #theirs " differs")
#define HAS_TYPE(expression, type) __builtin_types_compatible_p(__typeof__(expression), type)

SAME_VALUE(DRIVER_OK, CUDA_SUCCESS);
SAME_VALUE(DRIVER_IS_STUB, CUDA_ERROR_STUB_LIBRARY);
SAME_VALUE(DRIVER_NO_DEVICE, CUDA_ERROR_NO_DEVICE);
SAME_VALUE(DRIVER_NOT_READY, CUDA_ERROR_NOT_READY);
SAME_VALUE(DRIVER_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME_VALUE(NCCL_OK, ncclSuccess);
SAME_VALUE(NCCL_REMOTE_ERROR, ncclRemoteError);

SAME_VALUE(TYPE_INT8, ncclInt8);
SAME_VALUE(TYPE_UINT8, ncclUint8);
SAME_VALUE(TYPE_INT32, ncclInt32);
SAME_VALUE(TYPE_UINT32, ncclUint32);
SAME_VALUE(TYPE_INT64, ncclInt64);
SAME_VALUE(TYPE_UINT64, ncclUint64);
SAME_VALUE(TYPE_HALF, ncclHalf);
SAME_VALUE(TYPE_FLOAT, ncclFloat);
SAME_VALUE(TYPE_DOUBLE, ncclDouble);
SAME_VALUE(TYPE_BFLOAT16, ncclBfloat16);

SAME_VALUE(REDUCE_SUM, ncclSum);
SAME_VALUE(REDUCE_PROD, ncclProd);
SAME_VALUE(REDUCE_MAX, ncclMax);
SAME_VALUE(REDUCE_MIN, ncclMin);
SAME_VALUE(REDUCE_AVG, ncclAvg);

/* The id is passed by value, so the type of its member decides the calling convention too. */
SAME_VALUE(sizeof(nccl_id), sizeof(ncclUniqueId));
SAME_VALUE(_Alignof(nccl_id), _Alignof(ncclUniqueId));
static_assert(HAS_TYPE((nccl_id){0}.bytes, __typeof__((ncclUniqueId){0}.internal)),
              "ncclUniqueId's member differs");
/* With the layouts equal, their struct can take the place of ours in the signatures. */
#define nccl_id ncclUniqueId

#define PASTE(a, b) a##b
#define EXPAND_AND_PASTE(a, b) PASTE(a, b)

/* The first name is the symbol that we load, the second is the one that the header would link. */
#define SAME_SYMBOL(name, suffix, result, parameters) \
    enum { \
        we_load_##name##suffix = 1 \
    }; \
    static_assert(EXPAND_AND_PASTE(we_load_, name), #name " has another version");

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments form a type. */
#define FUNCTION_TYPE(result, parameters) result parameters
#define SAME_SIGNATURE(name, suffix, result, parameters) \
    static_assert(HAS_TYPE(name, FUNCTION_TYPE(result, parameters)), \
                  #name " has another signature");

DRIVER_FUNCTIONS(SAME_SYMBOL)
DRIVER_FUNCTIONS(SAME_SIGNATURE)
NCCL_FUNCTIONS(SAME_SYMBOL)
NCCL_FUNCTIONS(SAME_SIGNATURE)
NCCL_OPTIONAL_FUNCTIONS(SAME_SYMBOL)
NCCL_OPTIONAL_FUNCTIONS(SAME_SIGNATURE)
