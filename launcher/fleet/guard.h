/* A shell on this machine that speaks for gpurun while gpurun is stopped, or once it is dead.
 *
 * To a helper, a killed gpurun looks the same as a broken connection, and a stopped one the same as
 * a machine that has gone. Only something on this machine can tell them apart. */
#pragma once

#include <glib.h>

typedef struct Guard Guard;

/* Each takes an array of argvs, which run side by side. NULL if it is empty, or no shell starts. */
Guard *guard_run_at_death(const GPtrArray *commands);
Guard *guard_repeat_until_death(const GPtrArray *commands, double seconds);
/* Kills the shell and its commands. NULL is fine. */
void guard_cancel(Guard *guard);
