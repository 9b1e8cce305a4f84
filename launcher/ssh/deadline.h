/* The moment at which a login gives up. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef gint64 Deadline; /* on the clock of g_get_monotonic_time() */

Deadline deadline_in(double seconds);
/* For poll(): rounded up, and 0 once it has passed. */
int deadline_milliseconds(Deadline deadline);
/* False if the deadline came first. */
bool deadline_wait_readable(Deadline deadline, int descriptor);
