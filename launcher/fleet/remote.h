/* Short commands on a host. Each returns at once; stream_wait_end() collects the result. */
#pragma once

#include "launcher/fleet/helper.h"

#define WORDS(...) ((char **)(const char *[]){__VA_ARGS__, NULL})

/* Output beyond a few MiB is never taken, so such a command runs into its deadline. */
Stream *remote_collect(Helper *helper, const Spawn *spawn);
Stream *remote_run(Helper *helper, char **argv, char **environment);

/* One of launcher/node/applets.h. */
Stream *remote_applet(Helper *helper, const char *name, char **arguments);

Stream *remote_write(Helper *helper, const char *path, const char *bytes, size_t length);
/* Writes a file in the helper's job folder, and does not wait. */
void remote_leave_file(Helper *helper, const char *name, const char *text);
/* For a large file. It waits while the host takes it, up to the deadline. */
Stream *remote_write_paced(Helper *helper, const char *path, const char *bytes, size_t length,
                           Deadline deadline);

typedef struct {
    char kind;         /* d, x, f or -, as the stat applet says */
    gint64 free_bytes; /* of a folder's disk; -1 if unknown */
} PathFact;

/* What a stat applet that has ended says of its path at this index. */
PathFact remote_path_fact(const Stream *stat, unsigned index);
