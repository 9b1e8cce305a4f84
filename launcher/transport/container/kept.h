/* Containers of --image that may have outlived their jobs. */
#pragma once

#include "launcher/fleet/connection.h"

/* The job ids of this user's containers on the host. With an id, it removes that job's container,
 * and returns only that id. */
GPtrArray *containers_list(const Connection *connection, const char *id_to_remove,
                           GPtrArray *findings);
