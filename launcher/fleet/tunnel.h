/* Lets code that needs a real socket use a connection that a node holds. */
#pragma once

#include "base/stream.h"

typedef struct Tunnel Tunnel;

/* Takes the node's stream. The caller closes the socket. */
Tunnel *tunnel_new(Stream *remote, int *socket);
void tunnel_free(Tunnel *tunnel);
