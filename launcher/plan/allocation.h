/* Which hosts take part in a job, and who starts the ranks. Pure. */
#pragma once

#include "launcher/plan/mode.h"

typedef struct {
    const JobSpec *spec;
    Workload workload;
    GPtrArray *hosts;    /* HostInfo: the first of those given; some may not be probed */
    unsigned rank_count; /* 0 if it depends on such a host */
    Mode mode;           /* all zeros if the first is one */
} Allocation;

/* `may_shrink` allows fewer ranks than -np. NULL if the user asked for what cannot be. */
Allocation *allocation_make(const JobSpec *spec, Workload workload, const GPtrArray *hosts,
                            bool may_shrink, GPtrArray *findings, GError **error);
void allocation_free(Allocation *allocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Allocation, allocation_free)

/* How many ranks the host gets; all of its slots if -np leaves it none. */
unsigned allocation_ranks_on(const Allocation *allocation, const HostInfo *host);
