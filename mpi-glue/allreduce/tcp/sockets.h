/* Blocking TCP. The functions that return a socket give -1 with the problem set. */
#pragma once

#include "place.h"

enum {
    SOCKET_RETRY_MICROSECONDS = 20000
};

int socket_listen(const struct rendezvous *rendezvous, struct problem *problem);
/* Keeps trying while nothing listens yet. */
int socket_connect(const struct rendezvous *rendezvous, struct problem *problem);

/* False if the connection ended first. */
bool socket_send(int socket, const void *data, size_t size);
bool socket_receive(int socket, void *data, size_t size);

/* Makes socket_receive() give up after SECONDS, or never if that is 0. */
void socket_limit_wait(int socket, int seconds);
