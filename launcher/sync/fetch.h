/* gpurun fetch: copies a file or a folder from a host. Nothing that the host sends can lead a write
 * out of that host's folder here. */
#pragma once

#include "launcher/fleet/connection.h"

/* Copies the path to DESTINATION/HOST/PATH, and says so. False if the host lacks it. */
bool fetch_from_host(const Connection *connection, const char *path, const char *destination,
                     GPtrArray *findings);

/* The part of that which reads the output of the pack applet, into FOLDER/NAME. It needs only the
 * connection's spec, host and stage. */
bool fetch_unpack(const Connection *connection, Stream *pack, const char *folder, const char *name,
                  GPtrArray *findings);

/* Whether a link at this relative path points inside its tree, whatever other links there are. */
bool fetch_link_stays_inside(const char *path, const char *target);
