/* MPI's collectives on host memory. */
#pragma once

#include "backend.h"
#include "world.h"

/* REASON, for the title, is why no GPU is used. */
struct backend *host_backend_open(const struct world *world, enum collective collective,
                                  const char *reason);
