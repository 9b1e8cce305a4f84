/* Tells of a problem and of whose it is: to gpurun if that is listening, and else on stderr. */
#pragma once

#include "world.h"

/* GUILTY has an entry for each process. If NULL, the problem is nobody's. */
void announce(const struct world *world, const struct problem *problem, const bool *guilty);
void announce_about(const struct world *world, const struct problem *problem, int rank);

/* "rank 3" or "ranks 0-2,7", cut short if it does not fit. */
void announce_list_ranks(const struct world *world, const bool *listed, char *text, size_t size);
