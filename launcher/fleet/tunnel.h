/* Lets code that needs a real socket use a connection that a helper holds. */
#pragma once

#include "base/stream.h"

typedef struct Tunnel Tunnel;

/* Takes the helper's stream. The caller closes the socket. */
Tunnel *tunnel_new(Stream *remote, int *socket);
void tunnel_free(Tunnel *tunnel);
