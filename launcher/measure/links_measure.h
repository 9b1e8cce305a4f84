/* Measures the network between the hosts, in rounds of pairs. */
#pragma once

#include "launcher/fleet/cluster.h"
#include "launcher/view/linktable.h"

/* Takes the members that have a place on the job's network. With fewer than two of them, the table
 * has no links. The findings are only of hosts that were left out or dropped out. */
LinkTable *links_measure(Cluster *cluster, GPtrArray *findings);
