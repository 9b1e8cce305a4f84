/* Starts a child that the terminal's signals do not reach: gpurun decides what a Ctrl-C does. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* As g_spawn_async_with_fds(), with the child in a session of its own. A signal that gpurun
 * inherited as ignored is ignored there too. */
bool process_start(char **argv, char **environment, GSpawnFlags flags, GSpawnChildSetupFunc setup,
                   void *data, GPid *pid, int input, int output, int errors, GError **error);
