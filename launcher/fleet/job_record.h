/* The records by which a job can be found and ended without its launcher. */
#pragma once

#include "launcher/fleet/connection.h"

/* A record is these, with tabs between them. */
enum {
    RECORD_ID,
    RECORD_STARTED,
    RECORD_LAUNCHER,
    RECORD_COMMAND,
    RECORD_FOLDER, /* absent unless it runs a user's command */
    RECORD_FIELD_COUNT,
};

/* Leaves this job's record with the host's helper. It does not wait. */
void job_record_write(const Connection *connection);

/* Whether the job with these fields runs in a folder of ours, or below it. */
bool job_record_runs_in(char **fields, const char *folder);

/* The records of this user's jobs on the host. With an id, it ends that job, and returns only its
 * record. */
GPtrArray *job_records_read(const Connection *connection, const char *id_to_end,
                            GPtrArray *findings);
