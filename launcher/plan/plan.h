/* What will run where. It is made from facts alone, with no I/O. */
#pragma once

#include "launcher/plan/lineup.h"

typedef struct {
    Mode mode;
    MpiJob job;    /* its hosts are the cluster's first members, with or without MPI */
    GArray *seats; /* where the ranks go, unless mpirun's options say otherwise */
    char **mpirun; /* its argv, or NULL */
} Plan;

/* Every member must have its facts and its network. NULL if the user asked for what cannot be. */
Plan *plan_make(const Lineup *lineup, GError **error);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* "12 ranks on qs[2-3] over 192.168.60.0/24 (eth0), with Open MPI 4" */
char *plan_describe(const Plan *plan);
