/* Streams over this process's own sockets. */
#pragma once

#include "base/stream.h"

/* Takes the socket. */
Stream *socket_stream_new(int socket);

/* Returns a stream, and in `far` the socket at its other end. */
Stream *socket_stream_pair(int *far);
