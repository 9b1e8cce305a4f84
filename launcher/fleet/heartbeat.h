/* Pings the nodes, so that both ends notice when the other has been silent for --host-timeout. */
#pragma once

#include "launcher/fleet/cluster.h"

/* A node that falls silent is lost, and its member is marked. */
void heartbeat_start(Cluster *cluster);
void heartbeat_stop(Cluster *cluster);

/* For Ctrl-Z: tells the hosts to wait for ever, and stops gpurun until it is continued. */
void heartbeat_suspend(Cluster *cluster);
