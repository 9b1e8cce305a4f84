/* Whether the copy of the benchmark runs on the hosts. */
#pragma once

#include "launcher/fleet/fleet.h"
#include "launcher/plan/plan.h"

/* Starts the copy on each host of the plan. False, with an error for each, if some fail. */
bool bench_program_try(const Fleet *fleet, const Plan *plan, GPtrArray *findings);
