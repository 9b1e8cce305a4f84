/* Opens a TCP connection to whichever address of a host answers first. */
#pragma once

#include "launcher/transport/ssh/resolve.h"

/* A socket, or -1 with a fault. */
int dial(const struct addrinfo *addresses, Deadline deadline, Fault *fault);
