/* Names the hosts that keep a job from starting, and the stage that each has reached. */
#pragma once

#include "launcher/job/job.h"

void latecomers_report(const Job *job, GPtrArray *findings);
