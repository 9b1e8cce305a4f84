/* A thread that carries bytes both ways between a command's SSH channel and a socket. */
#pragma once

#include "launcher/transport/ssh/session.h"

typedef struct Pump Pump;

/* Takes the session, which no other thread may touch again. The caller must close the socket. */
Pump *pump_start(Session *session, int *socket, Fault *fault);
/* The end of the command's stderr, and why the connection broke if it did. */
char *pump_errors(Pump *pump);
void pump_free(Pump *pump);
