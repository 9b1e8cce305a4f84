/* One launch on hosts that a visit has arrived at, for gpurun run and gpurun bench. */
#pragma once

#include "launcher/commands/visit.h"
#include "launcher/job/launch.h"

/* Shows the findings so far, and runs the job if there is a plan. The listener may be NULL. */
Outcome attempt_launch(Visit *visit, unsigned attempt, const Listener *listener, GError **error);

/* Leaves the hosts, and shows what ended the job. */
void attempt_finish(Visit *visit, Outcome outcome);
