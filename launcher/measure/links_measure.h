/* Measures the network between the hosts, in rounds of pairs. */
#pragma once

#include "launcher/fleet/fleet.h"
#include "launcher/probe/host_info.h"
#include "launcher/view/link_table.h"

/* Takes the HostInfos that have a place on the job's network. With fewer than two of them, the
 * table has no links. The findings are only of hosts that were left out or dropped out. */
LinkTable *links_measure(const JobSpec *spec, const Fleet *fleet, const GPtrArray *hosts,
                         GPtrArray *findings);
