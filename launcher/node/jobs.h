/* This user's jobs on the host, by the records in their folders. */
#pragma once

#include "folders.h"

#define JOBS_STOP_SIGNAL SIGURG

/* Marks the folder as that of a living job, for as long as this process lasts. */
void jobs_claim(const Folders *folders);

/* jobs: prints each one's record.
 * jobs ID: ends that job, waits until it has cleaned up, and prints its record. */
int applet_jobs(char **arguments);
