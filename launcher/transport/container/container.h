/* Reaches a host's Docker or Podman container, through the helper on the machine itself. */
#pragma once

#include "launcher/transport/transport.h"

/* For a host with no container, this is the SSH transport. */
Transport *container_transport_new(const JobSpec *spec, const Host *host, HostRole role);
