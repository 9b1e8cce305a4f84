/* --sync: copies the current folder to each host, through its helper. */
#pragma once

#include "launcher/fleet/connection.h"

typedef struct Sync Sync;

/* Takes the snapshot that every host gets. Only for tasks. */
Sync *sync_new(const JobSpec *spec, GError **error);
/* False if a file of the folder cannot be read. No host has then got a copy. */
bool sync_await_files(Sync *sync, GError **error);
void sync_free(Sync *sync);

/* A ProbeRequest's `prepare`. A host gets its copy once: at a restart it is only compared, so that
 * a job keeps the code that it was launched with. */
bool sync_host(const Connection *connection, GPtrArray *findings, void *sync);

/* Says what was done since the last call. */
void sync_report(Sync *sync);
