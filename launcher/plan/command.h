/* Whether a host has the job's program and script. Pure. */
#pragma once

#include "launcher/cluster/cluster.h"

void command_judge(const Member *member, GPtrArray *findings);
