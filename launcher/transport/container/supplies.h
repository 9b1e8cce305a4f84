/* What a host can give a container: folders, memory, RDMA devices and GPUs. */
#pragma once

#include "launcher/fleet/connection.h"
#include "launcher/transport/container/recipe.h"

/* Fills in the recipe, which has its engine. False if an error was added to the findings, as for a
 * driver that the image cannot run on. */
bool supplies_find(const Connection *connection, const Image *image, Recipe *recipe,
                   GPtrArray *findings);
