/* Chooses the job's network: the best one over which the hosts really reach each other. */
#pragma once

#include "launcher/cluster/cluster.h"

/* Sets cluster->subnets, and the address and interfaces of each member that has facts, unless an
 * error was added to the findings. */
void network_choose(Cluster *cluster, GPtrArray *findings);
