/* Starts gpurun-node through a shell on the far side, and copies it there first if need be.
 * A host with another CPU type runs the one that is installed there, if its version is ours. */
#pragma once

#include "base/stream.h"
#include "launcher/spec/spec.h"

#define BOOTSTRAP_ERROR bootstrap_error_quark()
GQuark bootstrap_error_quark(void);

enum {
    BOOTSTRAP_NO_START,
    BOOTSTRAP_OTHER_CPU,
};

/* `sh -c SCRIPT ...`, to run gpurun-node with the arguments. */
char **bootstrap_argv(char **arguments);
/* The same as one line, which any login shell reads alike. */
char *bootstrap_command(char **arguments);

/* Talks to that script until the helper's own bytes are next on the stream. */
bool bootstrap_converse(Stream *shell, const JobSpec *spec, GError **error);

/* What a login, or the start of the helper after it, may take. */
double bootstrap_timeout(const JobSpec *spec);
