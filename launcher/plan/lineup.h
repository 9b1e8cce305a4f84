/* Who takes part in a job, and who starts the ranks. Pure. */
#pragma once

#include "launcher/plan/mode.h"

typedef struct {
    const Cluster *cluster;
    GPtrArray *members;  /* the cluster's first; some may have no facts */
    unsigned rank_count; /* 0 if it depends on such a member */
    Mode mode;           /* all zeros if the first has none */
} Lineup;

/* NULL if the user asked for what cannot be. */
Lineup *lineup_make(const Cluster *cluster, GPtrArray *findings, GError **error);
void lineup_free(Lineup *lineup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lineup, lineup_free)

/* How many ranks the member gets; all of its slots if -np leaves it none. */
unsigned lineup_ranks_on(const Lineup *lineup, const Member *member);
