/* Sorts the hosts into the healthy and the rest, by the findings. */
#pragma once

#include "launcher/fleet/cluster.h"

/* Whether there is an error, or with --strict a warning. */
bool triage_stops_job(const JobSpec *spec, const GPtrArray *findings);

/* The hosts that no such finding blames. The array does not own them. */
GPtrArray *triage_healthy_hosts(const JobSpec *spec, const GPtrArray *hosts,
                                const GPtrArray *findings);

/* Refuses a --write-hostfile that cannot be written, or that would destroy something else. */
bool triage_check_hostfile(const JobSpec *spec, GError **error);
/* The other hosts become comments. The cluster gives the slots that were not written out. */
bool triage_write_hostfile(const JobSpec *spec, const Cluster *cluster, const GPtrArray *findings,
                           GError **error);
