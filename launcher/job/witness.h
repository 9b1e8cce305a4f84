/* Watches each host's kernel during the job, to be asked about a failure. */
#pragma once

#include "launcher/job/job.h"

void witnesses_start(Job *job);

/* Adds what the host knows to the finding: the OOM killer, a new Xid, a full disk. */
void witness_explain(const Job *job, const Casualty *casualty, Finding *finding);
