/* Says what ended a job. */
#pragma once

#include "launcher/job/job.h"

/* "rank 5 on qs3 (local rank 1, GPU 1) exited with status 3", and the like. */
Finding *verdict_describe(const Job *job, const Casualty *culprit);

/* Adds the culprit's last lines, once they have all arrived. */
void verdict_quote(const Job *job, const Casualty *culprit, Finding *finding);

/* "exited with status 3", "was killed by SIGSEGV". */
char *verdict_fate(int wait_status);
