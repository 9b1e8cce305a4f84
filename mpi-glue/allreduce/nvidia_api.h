/*
 * The part of the CUDA driver and of NCCL that is used here, declared so that a build needs
 * neither. tests/standins/check_declarations.c compares all of it with cuda.h and nccl.h.
 */
#pragma once

#include <stddef.h>

struct CUctx_st;
struct CUstream_st;
struct ncclComm;

typedef unsigned long long device_address;

typedef struct {
    char bytes[128];
} nccl_id;

enum {
    DRIVER_OK = 0,
    DRIVER_IS_STUB = 34,
    DRIVER_NO_DEVICE = 100,
    DRIVER_NOT_READY = 600,
    DRIVER_STREAM_NON_BLOCKING = 1,
    NCCL_OK = 0,
    NCCL_REMOTE_ERROR = 6
};

/* X(name, suffix of the exported symbol, result, parameters). Their enums are unsigned. */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit, , unsigned, (unsigned)) \
    X(cuGetErrorString, , unsigned, (unsigned, const char **)) \
    X(cuDeviceGetCount, , unsigned, (int *)) \
    X(cuDeviceGet, , unsigned, (int *, int)) \
    X(cuDeviceGetName, , unsigned, (char *, int, int)) \
    X(cuDeviceGetPCIBusId, , unsigned, (char *, int, int)) \
    X(cuDevicePrimaryCtxRetain, , unsigned, (struct CUctx_st **, int)) \
    X(cuDevicePrimaryCtxRelease, _v2, unsigned, (int)) \
    X(cuCtxSetCurrent, , unsigned, (struct CUctx_st *)) \
    X(cuCtxSynchronize, , unsigned, (void)) \
    X(cuMemGetInfo, _v2, unsigned, (size_t *, size_t *)) \
    X(cuMemAlloc, _v2, unsigned, (device_address *, size_t)) \
    X(cuMemFree, _v2, unsigned, (device_address)) \
    X(cuMemsetD8, _v2, unsigned, (device_address, unsigned char, size_t)) \
    X(cuMemcpyHtoD, _v2, unsigned, (device_address, const void *, size_t)) \
    X(cuMemcpyDtoH, _v2, unsigned, (void *, device_address, size_t)) \
    X(cuStreamCreate, , unsigned, (struct CUstream_st **, unsigned)) \
    X(cuStreamQuery, , unsigned, (struct CUstream_st *)) \
    X(cuStreamDestroy, _v2, unsigned, (struct CUstream_st *))

#define NCCL_FUNCTIONS(X) \
    X(ncclGetVersion, , unsigned, (int *)) \
    X(ncclGetErrorString, , const char *, (unsigned)) \
    X(ncclGetUniqueId, , unsigned, (nccl_id *)) \
    X(ncclCommInitRank, , unsigned, (struct ncclComm **, int, nccl_id, int)) \
    X(ncclCommGetAsyncError, , unsigned, (struct ncclComm *, unsigned *)) \
    X(ncclCommDestroy, , unsigned, (struct ncclComm *)) \
    X(ncclGroupStart, , unsigned, (void)) \
    X(ncclGroupEnd, , unsigned, (void)) \
    X(ncclAllReduce, , unsigned, \
      (const void *, void *, size_t, unsigned, unsigned, struct ncclComm *, struct CUstream_st *))

/* Not every run needs these. The point-to-point calls came in 2.7, and the last error in 2.13. */
#define NCCL_OPTIONAL_FUNCTIONS(X) \
    X(ncclAllGather, , unsigned, \
      (const void *, void *, size_t, unsigned, struct ncclComm *, struct CUstream_st *)) \
    X(ncclReduceScatter, , unsigned, \
      (const void *, void *, size_t, unsigned, unsigned, struct ncclComm *, struct CUstream_st *)) \
    X(ncclBroadcast, , unsigned, \
      (const void *, void *, size_t, unsigned, int, struct ncclComm *, struct CUstream_st *)) \
    X(ncclSend, , unsigned, \
      (const void *, size_t, unsigned, int, struct ncclComm *, struct CUstream_st *)) \
    X(ncclRecv, , unsigned, \
      (void *, size_t, unsigned, int, struct ncclComm *, struct CUstream_st *)) \
    X(ncclGetLastError, , const char *, (struct ncclComm *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments form a declaration. */
#define FUNCTION_POINTER(name, suffix, result, parameters) result(*name) parameters;

struct driver_api {
    DRIVER_FUNCTIONS(FUNCTION_POINTER)
};

struct nccl_api {
    NCCL_FUNCTIONS(FUNCTION_POINTER)
    NCCL_OPTIONAL_FUNCTIONS(FUNCTION_POINTER)
};
