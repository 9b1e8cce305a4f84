/* Runs the job's state machine: feeds it what happens, and carries out its actions. */
#pragma once

#include "launcher/job/launch.h"

typedef struct {
    int status;
    Urgency urgency;
    bool restarts; /* the job wants another generation */
} Outcome;

Job *supervisor_new_job(const JobSpec *spec);

/* Runs one generation of the launch's job, until its ranks have ended and their output has been
 * passed on. Adds a finding for what ended it, if that was a failure. Sets the error, and starts
 * nothing, if the user asked for what cannot be. */
Outcome supervisor_run(Job *job, Launch *launch, GPtrArray *findings, GError **error);
