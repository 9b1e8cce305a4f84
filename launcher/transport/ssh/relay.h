/* A thread that carries bytes both ways between a command's SSH channel and a socket. While
 * the command's output is not read, its input waits too. */
#pragma once

#include "launcher/transport/ssh/session.h"

typedef struct Relay Relay;

/* Takes the session, which no other thread may touch again. The caller must close the socket. */
Relay *relay_start(Session *session, int *socket, Failure *failure);
/* The end of the command's stderr, and why the connection broke if it did. */
char *relay_errors(Relay *relay);
void relay_free(Relay *relay);
