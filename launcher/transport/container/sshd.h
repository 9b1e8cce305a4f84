/* The sshd that a job starts in a worker's container.
 *
 * It listens on loopback only, and is reached through the connection that we already have. Its
 * keys are made for the job and live in the job's folder. */
#pragma once

#include "launcher/fleet/connection.h"

enum {
    SSHD_DEFAULT_PORT = 12345,
};

/* Makes connection->job_node one that the sshd started. Where the image cannot run sshd, adds a
 * note and leaves it as it is. False if an error was added to the findings. */
bool sshd_start(Connection *connection, const char *engine, GPtrArray *findings);

unsigned sshd_port(const JobSshd *sshd);
void sshd_free(JobSshd *sshd);
