/* A host that is this machine. Its helper is a child of ours. */
#pragma once

#include "launcher/fleet/connection.h"

/* gpurun needs several descriptors for each host; the job keeps the limit that the user set. */
void local_raise_open_file_limit(void);

/* As a transport's acquire. Returns the helper for the caller to free; NULL after an error. */
Helper *local_acquire(Connection *connection, char *role, GPtrArray *findings);
