/* Short commands on a host. Each returns at once; stream_wait_end() collects the result. */
#pragma once

#include "launcher/link/node.h"

#define WORDS(...) ((char **)(const char *[]){__VA_ARGS__, NULL})

/* Output beyond a few MiB is never taken, so such a command runs into its deadline. */
Stream *remote_run(Node *node, char **argv, char **environment);

/* One of launcher/node/applets.h. The folder may be NULL. */
Stream *remote_applet(Node *node, const char *name, char **arguments, const char *folder);

Stream *remote_write(Node *node, const char *path, const char *bytes, size_t length);

typedef struct {
    char kind;         /* d, x, f or -, as the stat applet says */
    gint64 free_bytes; /* of a folder's disk; -1 if unknown */
} PathFact;

/* Waits for a stat applet, and returns a PathFact for each of its paths, or NULL. */
PathFact *remote_wait_stat(Stream *stat, unsigned path_count, Deadline deadline);
