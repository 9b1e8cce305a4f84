/* Pings the nodes, so that both ends notice when the other has been silent for --host-timeout. */
#pragma once

#include "launcher/cluster/cluster.h"

/* A node that falls silent is lost, and its member is marked. */
void heartbeat_start(Cluster *cluster);
void heartbeat_stop(Cluster *cluster);

/* Pings now. A patient host waits for the next ping for ever. */
void heartbeat_send(Cluster *cluster, bool be_patient);
