/* Whether the copy of the benchmark runs on the hosts. */
#pragma once

#include "launcher/plan/plan.h"

/* Starts the copy on each host of the plan. False, with an error for each, if some fail. */
bool bench_program_try(const Cluster *cluster, const Plan *plan, GPtrArray *findings);
