/* Chooses the job's network: the best one over which the hosts really reach each other. */
#pragma once

#include "launcher/fleet/cluster.h"

/* Sets cluster->subnets, and the address and interfaces of each member that has facts. If no
 * network works, an error is added to the findings, and they are set only if that check is skipped.
 */
void network_choose(Cluster *cluster, GPtrArray *findings);
