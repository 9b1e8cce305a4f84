/* What messages say of the two programs that are built from this folder. */
#pragma once

#ifdef WITHOUT_MPI
#define PROGRAM_NAME "gpurun-nccl"
#define OR_USE_CPU ""
#define HOW_TO_START "start it with `gpurun bench --no-mpi`; under mpirun, use gpurun-allreduce"
#else
#define PROGRAM_NAME "gpurun-allreduce"
#define OR_USE_CPU "; or pass --cpu to measure host memory"
#define HOW_TO_START "use the mpirun of the MPI that it was built with, or `gpurun bench`"
#endif

/* For where the copy of gpurun-allreduce cannot run. */
#define HOW_TO_BUILD \
    "give every host the same MPI. Unless it and the C library are those that gpurun was built " \
    "with,\nrun this in gpurun's source folder, where the job runs:\n" \
    "  cd mpi-glue/allreduce && mpicc -O2 -D_GNU_SOURCE *.c mpi/*.c -ldl -lm -pthread " \
    "-o gpurun-allreduce\n" \
    "copy the result to one path on every host, and start it as a job: gpurun -H HOSTS PATH"

#ifndef GPURUN_VERSION
#define GPURUN_VERSION "(built by hand)"
#endif
