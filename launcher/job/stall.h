/* Shows what the ranks of a silent job are doing. */
#pragma once

#include "launcher/job/launch.h"

/* Adds the finding as well. It waits, and so is for tasks. */
void stall_report(const Launch *launch, GPtrArray *findings);
