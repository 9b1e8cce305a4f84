/* NCCL's collectives on GPUs. */
#pragma once

#include "backend.h"
#include "nvidia.h"
#include "options.h"
#include "world.h"

/*
 * Takes -g of the driver's GPUs and joins them to those of the other processes, which must all
 * make this call. Returns NULL on every process once a problem has been reported.
 */
struct backend *gpu_backend_open(const struct world *world, const struct driver *driver,
                                 const struct nccl *nccl, const struct options *options);
