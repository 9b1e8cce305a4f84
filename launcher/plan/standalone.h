/* The mpirun command that does what a plan does, on a cluster that is set up by hand. */
#pragma once

#include "launcher/plan/plan.h"

/* The plan must have an MPI. Adds notes on what the command cannot carry. */
char *standalone_command(const JobSpec *spec, const Plan *plan, GPtrArray *findings,
                         GError **error);
