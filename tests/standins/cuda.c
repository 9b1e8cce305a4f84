/* A stand-in libcuda.so.1 that keeps device memory on the host and aborts on misuse. */
#include "standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A device address is an allocation's number above an offset, so using it as a pointer crashes. */
enum {
    MAX_ALLOCATIONS = 64,
    OFFSET_BITS = 56
};

struct allocation {
    CUcontext context;
    char *data;
    size_t size;
};

struct standin_work standin_work;

static bool initialised;
static struct CUctx_st contexts[STANDIN_MAX_GPUS];
static _Thread_local CUcontext current;
static struct allocation allocations[MAX_ALLOCATIONS];

long standin_setting(const char *name, long fallback)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : fallback;
}

bool standin_fault(const char *name)
{
    const char *fault = getenv("STANDIN_FAULT");
    const char *trigger = getenv("STANDIN_FAULT_WHILE");
    return fault && strcmp(fault, name) == 0 && (!trigger || access(trigger, F_OK) == 0);
}

void standin_require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "stand-in: broken rule: %s\n", rule);
    abort();
}

CUcontext standin_current_context(void)
{
    standin_require(current && current->references > 0, "a retained context is current");
    return current;
}

static struct allocation *allocation_at(CUcontext context, CUdeviceptr address)
{
    size_t number = address >> OFFSET_BITS;
    standin_require(number < MAX_ALLOCATIONS && allocations[number].context == context,
                    "memory belongs to the GPU that uses it");
    return &allocations[number];
}

void *standin_memory(CUcontext context, CUdeviceptr address, size_t size)
{
    struct allocation *allocation = allocation_at(context, address);
    size_t offset = address & ((1ULL << OFFSET_BITS) - 1);
    standin_require(offset + size <= allocation->size, "an access stays inside its allocation");
    return allocation->data + offset;
}

static void *idle_memory(CUdeviceptr address, size_t size)
{
    standin_require(standin_work.pending == 0, "collectives finish before memory is touched");
    return standin_memory(standin_current_context(), address, size);
}

static int gpu_count(void)
{
    return (int)standin_setting("STANDIN_GPUS", 1);
}

static void require_device(CUdevice device)
{
    standin_require(initialised, "cuInit comes first");
    standin_require(device >= 0 && device < gpu_count(), "a device exists");
}

CUresult cuInit(unsigned Flags)
{
    standin_require(Flags == 0, "cuInit takes no flags");
    standin_require(gpu_count() <= STANDIN_MAX_GPUS, "STANDIN_GPUS is within the limit");
    if (standin_fault("driver-mismatch"))
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    while (standin_fault("driver-hang"))
        pause();
    initialised = gpu_count() > 0;
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ? "stand-in driver mismatch" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    standin_require(initialised, "cuInit comes first");
    *count = gpu_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    require_device(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    require_device(dev);
    snprintf(name, len, "Stand-in GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    require_device(dev);
    snprintf(pciBusId, len, "0000:%02lX:00.0", standin_setting("STANDIN_FIRST_GPU", 0) + dev);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    require_device(dev);
    *pctx = &contexts[dev];
    contexts[dev].references++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    require_device(dev);
    standin_require(contexts[dev].references-- > 0, "a context is released once");
    standin_require(contexts[dev].used_bytes == 0, "memory is freed before its context");
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    standin_require(standin_work.pending == 0, "collectives are polled, since they can hang");
    standin_current_context()->write_in_flight = false;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    *total = standin_setting("STANDIN_MEMORY", 3 << 20);
    *free = *total - standin_current_context()->used_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    if (bytesize == 0)
        return CUDA_ERROR_INVALID_VALUE;
    size_t available, total;
    cuMemGetInfo(&available, &total);
    size_t number = 1;
    while (number < MAX_ALLOCATIONS && allocations[number].data)
        number++;
    char *data = number < MAX_ALLOCATIONS && bytesize <= available ? malloc(bytesize) : NULL;
    if (!data)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocations[number] = (struct allocation){current, data, bytesize};
    current->used_bytes += bytesize;
    *dptr = (CUdeviceptr)number << OFFSET_BITS;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    struct allocation *allocation = allocation_at(standin_current_context(), dptr);
    free(idle_memory(dptr, allocation->size));
    current->used_bytes -= allocation->size;
    *allocation = (struct allocation){0};
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N)
{
    memset(idle_memory(dstDevice, N), uc, N);
    current->write_in_flight = true;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    memcpy(idle_memory(dstDevice, ByteCount), srcHost, ByteCount);
    current->write_in_flight = true;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    memcpy(dstHost, idle_memory(srcDevice, ByteCount), ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    standin_require(Flags <= CU_STREAM_NON_BLOCKING, "a stream's flags are known");
    *phStream = malloc(sizeof **phStream);
    if (!*phStream)
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*phStream)->context = standin_current_context();
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream)
{
    standin_require(hStream->context == standin_current_context(), "a stream's context is current");
    if (standin_work.pending == 0)
        return CUDA_SUCCESS;
    standin_work.run_next();
    return CUDA_ERROR_NOT_READY;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    standin_require(hStream->context->references > 0, "a stream ends before its context");
    free(hStream);
    return CUDA_SUCCESS;
}
