/* Replaces a host's broken SSH connection while its node keeps the job going. */
#pragma once

#include "launcher/connect/connection.h"

/* Tries until the node is attached again or lost. Sets connection->reconnection meanwhile. */
void reconnect_start(Connection *connection);

/* For a connection that is about to be freed. */
void reconnect_abandon(Connection *connection);
