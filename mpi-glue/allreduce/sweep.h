/* Measures every size, type and reduction that the options ask for, and prints the table. */
#pragma once

#include "backend.h"
#include "options.h"
#include "world.h"

/* Every process must call this. Returns false on all of them once a problem has been reported. */
bool sweep_run(const struct world *world, struct backend *backend, const struct options *options);
