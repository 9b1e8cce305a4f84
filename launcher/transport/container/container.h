/* Gets from a host into its Docker or Podman container. */
#pragma once

#include "launcher/fleet/connection.h"

/* Makes connection->job_node one that runs in the container. For a worker, which is any host of a
 * job but the first, that is through an sshd started there. False if an error was added to the
 * findings. */
bool container_enter(Connection *connection, bool is_worker, bool alone, GPtrArray *findings);
