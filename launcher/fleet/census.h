/* The records by which a job can be found and ended without its launcher. */
#pragma once

#include "launcher/fleet/connection.h"

/* A record is these, with tabs between them. */
enum {
    RECORD_ID,
    RECORD_STARTED,
    RECORD_LAUNCHER,
    RECORD_COMMAND,
    RECORD_FIELD_COUNT,
};

/* The start of a job of which only a container is left. */
#define RECORD_UNKNOWN "-"

/* Leaves this job's record with the host's helper. It does not wait. */
void census_enrol(Connection *connection);

/* The records of this user's jobs on the host, and of containers that have outlived theirs. With an
 * id, it ends that job, and returns only its record. */
char **census_take(const Connection *connection, const char *id_to_end, GPtrArray *findings);
