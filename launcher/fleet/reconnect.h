/* Replaces a host's broken SSH connection while its node keeps the job going. */
#pragma once

#include "launcher/fleet/connection.h"

/* If the connection has ended or gone quiet, tries until the node answers again or is lost. */
void reconnect_if_due(Connection *connection);

/* For a connection that is about to be freed. */
void reconnect_abandon(Connection *connection);
