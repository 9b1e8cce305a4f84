/* The processes of the job, and what they do together, each under a deadline. */
#pragma once

#include "problem.h"

#include <stddef.h>

enum {
    HOST_NAME_SIZE = 256
};

enum combination {
    COMBINE_SUM,
    COMBINE_MIN,
    COMBINE_MAX
};

struct process {
    char host[HOST_NAME_SIZE];
};

struct world {
    int rank, size;
    int local_rank, local_size; /* among the processes on this host */
    int leader;                 /* the first rank on this host */
    bool can_send_status;       /* see exchange.h */
    char host[HOST_NAME_SIZE];
    int host_count;
    struct process *processes; /* on rank 0, once all have joined; else NULL */
};

/* Reports a problem that the other processes do not know of, and ends the job. */
_Noreturn void world_abort(const struct world *world, const struct problem *problem);

/* Zeroed memory for the caller to free. Ends the job if there is none. */
void *world_allocate(const struct world *world, size_t count, size_t size);

/* Makes room for one more member in an array of COUNT that only this function has allocated. */
void *world_grow(const struct world *world, void *array, size_t count, size_t size);

/* The thread is never waited for. */
void world_start_thread(const struct world *world, void *(*function)(void *unused));

/* Every process must call the functions below, in the same order. */

/* Learns who the other processes are, once the exchange is open. */
void world_gather_hosts(struct world *world);

/* True if no process has a problem. Otherwise rank 0 reports each problem once, with its hosts.
 */
bool world_agree(const struct world *world, const struct problem *problem);

void world_barrier(void);
double world_reduce(const struct world *world, double value, enum combination combination);
/* The same for each of the values, in place. */
void world_reduce_each(const struct world *world, double *values, size_t count,
                       enum combination combination);

/* Replaces DATA with rank 0's. */
void world_broadcast(void *data, size_t size);

/* Every process's DATA in rank order, for the caller to free; NULL except on rank 0. */
void *world_gather(const struct world *world, const void *data, size_t size);

/* The same, and every process gets the result. */
void *world_share(const struct world *world, const void *data, size_t size);
