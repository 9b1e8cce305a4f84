/* Gets a stream to a new gpurun-node on a host. */
#pragma once

#include "launcher/fleet/connection.h"

/* Runs the node with the arguments. Leaves `login` NULL if the host is this machine. It reads the
 * connection only before its first wait. NULL if an error was added to the findings. */
Stream *reach_host(const Connection *connection, char **arguments, Login **login,
                   GPtrArray *findings);

/* Adds and returns the finding for a node that did not start. */
Finding *reach_blame(const Host *host, const char *cause, Login *login, GPtrArray *findings);

/* Closes a login without holding up the other tasks. */
void reach_hang_up(Login *login);

/* gpurun needs several descriptors for each host; the job keeps the limit that the user set. */
void reach_raise_open_file_limit(void);
