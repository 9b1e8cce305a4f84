/* A program with no terminal, a socket for its stdin and stdout, and a life no longer than ours. */
#pragma once

#include "base/deadline.h"

typedef struct Child Child;

/* The caller must close the socket. */
Child *child_start(char **argv, int *socket, GError **error);
/* The end of what it has written to stderr so far. */
char *child_errors(Child *child);
/* Kills it and its process group. */
void child_free(Child *child);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)

/* What a program prints; `errors` may be NULL. NULL if it is late, or does not start and so sets
 * the error. */
char *child_output(char **argv, Deadline deadline, char **errors, GError **error);
