/* Decides, for the whole job, between GPUs and host memory. */
#pragma once

#include "backend.h"
#include "options.h"
#include "world.h"

/* Every process must call this. Returns NULL on all of them once a problem has been reported. */
struct backend *backend_choose(const struct world *world, const struct options *options);
