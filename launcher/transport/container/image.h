/* Starts the container of --image on a host, pulling the image first if need be. */
#pragma once

#include "launcher/fleet/connection.h"

/* Returns the engine that runs it, or NULL if an error was added to the findings. */
const char *image_start(Connection *connection, GPtrArray *findings);
