/* What comes before a launch. */
#pragma once

#include "launcher/commands/context.h"

/* Probes and checks the hosts, leaves out bad ones with --skip-bad-hosts, obeys --write-hostfile,
 * and sets context->plan if the job can start. False for a mistake of the user's. */
bool preflight_run(Context *context, Workload workload, GError **error);
