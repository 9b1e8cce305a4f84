/* Makes one world of a command such as torchrun, whose own options also say where ranks run. */
#pragma once

#include "launcher/spec/spec.h"

/* Takes the command's options into the spec, and adds a notice of what was done. If they contradict
 * the hosts, the error has a command that works, made from gpurun's argv. */
bool world_resolve(JobSpec *spec, char **argv, GError **error);
