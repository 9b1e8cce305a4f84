/* Finding the Slurm, PBS or LSF allocation that this process runs in. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets hosts and the variable that named them, or leaves both alone if there is no allocation. */
bool scheduler_find_hosts(GPtrArray **hosts, const char **variable, GError **error);
