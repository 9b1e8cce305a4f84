/* The processes that run the user's command. */
#pragma once

#include "launcher/job/job.h"

void ranks_make(Job *job);
void ranks_free(Job *job);

void rank_place(Rank *rank, Member *member, Helper *stand_in);
/* Once all have been placed. */
void ranks_seat(Job *job);
void ranks_start(Job *job);

/* The node that started the rank's process. */
Helper *rank_helper(const Rank *rank);
bool rank_is_running(const Rank *rank);

/* MPICH's MPI_Abort() returns, and counts on Hydra to kill the caller. So such a rank may be
 * running still, or have exited with 0. */
void ranks_record_aborts(Job *job);

void ranks_signal(const Job *job, int number);
/* Kills the ranks and all that they started. */
void ranks_sweep(const Job *job);
