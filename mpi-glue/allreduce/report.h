/* Reports a problem and whose it is: to gpurun if that is listening, and else on stderr. */
#pragma once

#include "world.h"

/* AT_FAULT has an entry for each process. If NULL, the problem is nobody's. */
void report_problem(const struct world *world, const struct problem *problem, const bool *at_fault);
void report_problem_of(const struct world *world, const struct problem *problem, int rank);

/* "rank 3" or "ranks 0-2,7", cut short if it does not fit. */
void report_list_ranks(const struct world *world, const bool *listed, char *text, size_t size);
