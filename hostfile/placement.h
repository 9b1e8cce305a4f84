/* Which rank runs where: ranks fill the hosts in order. */
#pragma once

#include <glib.h>

/* A rank's place among the hosts and on its own. */
typedef struct {
    unsigned host; /* index into the slots */
    unsigned local_rank;
    unsigned local_size;
    unsigned cross_rank; /* this host's position among those that have this local rank */
    unsigned cross_size;
} Placement;

/* Returns a Placement for each rank, given the host that each is on. */
GArray *placement_from_hosts(const unsigned *host_of_rank, unsigned rank_count,
                             unsigned host_count);

/* Returns a Placement for each rank. The slots must add up to rank_count or more. */
GArray *placement_fill(const unsigned *slots, unsigned host_count, unsigned rank_count);
