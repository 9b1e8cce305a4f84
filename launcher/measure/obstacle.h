/* What keeps the copy of the benchmark from running on the hosts, and what to build then. */
#pragma once

#include "launcher/plan/plan.h"

/* Starts the copy on each host of the plan, and adds an error where it does not load. True
 * if it added one. */
bool obstacles_look_for(const Cluster *cluster, const Plan *plan, GPtrArray *findings);

/* The first error that gpurun-nccl, which needs no MPI and no recent libc, might not meet. */
const Finding *obstacles_find(const GPtrArray *findings);

void obstacle_advise_building(Finding *finding);
