/* Sorts the hosts into the healthy and the rest, by the findings. */
#pragma once

#include "launcher/probe/host_info.h"
#include "launcher/view/finding.h"

/* Whether there is an error, or with --strict a warning. */
bool findings_stop_job(const JobSpec *spec, const GPtrArray *findings);

/* The hosts that no such finding blames. The array does not own them. */
GPtrArray *healthy_hosts_select(const JobSpec *spec, const GPtrArray *hosts,
                                const GPtrArray *findings);

/* Refuses a --write-hostfile that cannot be written, or that would destroy something else. */
bool healthy_hosts_check_file(const JobSpec *spec, GError **error);
/* The other hosts become comments. The HostInfos give the slots that were not written out. */
bool healthy_hosts_write_file(const JobSpec *spec, const GPtrArray *infos,
                              const GPtrArray *findings, GError **error);
