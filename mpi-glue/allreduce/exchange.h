/* How the processes reach each other: mpi/ has one way and tcp/ the other. Each call ends the job
 * if it fails. */
#pragma once

#include "world.h"

/* Asks the environment, so that help and usage errors need no other process. */
bool exchange_is_first_process(void);

/* A line on stdout about the MPI that was loaded. */
void exchange_print_version(void);

/* Fills in the ranks, the sizes and the leader. */
void exchange_open(struct world *world);
/* For another thread of rank 0, while that call waits. Marks the ranks that it waits for, and is
 * false if it cannot tell. */
bool exchange_find_absent(bool *absent);

/* Every process must call these, in the same order. ALL is used on rank 0 only. */
void exchange_gather(const void *data, void *all, size_t size);
void exchange_broadcast(void *data, size_t size);
void exchange_barrier(void);
void exchange_close(void);

/* Short status messages to rank 0, all of one size. A second thread may use these while the first
 * is stuck. Receiving does not wait, and returns the sender's rank, or -1 if there is none. */
void exchange_send_status(const void *data, size_t size);
int exchange_receive_status(void *data, size_t size);
