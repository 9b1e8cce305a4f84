/* Names the hosts that keep a job from starting, and the stage that each has reached. */
#pragma once

#include "launcher/job/launch.h"

/* It waits, and so is for tasks. */
void late_start_report(const Launch *launch, GPtrArray *findings);
