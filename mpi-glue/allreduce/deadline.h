/*
 * Ends the process when a stage takes too long. A thread keeps the time, because NCCL's set-up,
 * the driver and MPI can each block for good, and even ncclCommAbort can hang.
 */
#pragma once

#include "problem.h"

enum stage {
    STAGE_START,
    STAGE_OTHER_RANKS,
    STAGE_DRIVER,
    STAGE_NCCL_SETUP,
    STAGE_NCCL_ALLREDUCE,
    STAGE_MPI_ALLREDUCE,
    STAGE_NCCL_SHUTDOWN
};

/* Gives each stage SECONDS, or for ever if that is 0. HOST must live as long as the process. */
bool deadline_start(int seconds, const char *host, struct problem *problem);

/* Begins a stage, or begins it afresh. Cheap enough for a timed loop. */
void deadline_enter(enum stage stage);
