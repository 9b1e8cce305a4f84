/* The moment at which a wait gives up. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef gint64 Deadline; /* on the clock of g_get_monotonic_time() */

#define DEADLINE_NEVER G_MAXINT64

Deadline deadline_after(double seconds);
double seconds_since(gint64 monotonic_time);
/* For poll(): rounded up, and 0 once it has passed. */
int deadline_milliseconds(Deadline deadline);
/* False if the deadline came first. */
bool deadline_wait_readable(Deadline deadline, int descriptor);
