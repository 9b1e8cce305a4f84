/* Starts the container of --image on a host, pulling the image first if need be. */
#pragma once

#include "launcher/fleet/connection.h"

typedef struct {
    const char *engine;
    Image *image;
    Stream *process; /* the engine's `run` */
} StartedContainer;

/* NULL if an error was added to the findings. */
StartedContainer *container_start(const Connection *connection, GPtrArray *findings);
void started_container_free(StartedContainer *container);
