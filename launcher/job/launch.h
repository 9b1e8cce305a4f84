/* Runs a planned job until its ranks have ended and their output has been passed on. */
#pragma once

#include "launcher/job/job.h"

enum {
    STATUS_STOPPED_BY_GPURUN = 125,
    STATUS_SIGNAL = 128,
};

typedef struct {
    int status;
    bool was_interrupted; /* by a signal or a closed pipe, so nobody wants it started again */
    bool is_hurried;      /* by a second Ctrl-C */
} Outcome;

/* Adds a finding for what ended it, if that was a failure. False if the user asked for what cannot
 * be, and nothing was started. The listener may be NULL. */
bool launch_job(const JobSpec *spec, Fleet *fleet, const Plan *plan, unsigned attempt,
                const Listener *listener, GPtrArray *findings, Outcome *outcome, GError **error);
