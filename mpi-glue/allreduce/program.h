/* The words that differ between the two programs that are built from this folder. */
#pragma once

#ifdef WITHOUT_MPI
#define PROGRAM_NAME "gpurun-nccl"
#define OR_USE_CPU ""
#else
#define PROGRAM_NAME "gpurun-allreduce"
#define OR_USE_CPU "; or pass --cpu to measure host memory"
#endif

#ifndef GPURUN_VERSION
#define GPURUN_VERSION "(built by hand)"
#endif
