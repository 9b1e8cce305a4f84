/* getaddrinfo() with a deadline. */
#pragma once

#include "base/deadline.h"
#include "launcher/transport/ssh/fault.h"

#include <netdb.h>

/* NULL with a fault, or a list for freeaddrinfo(). */
struct addrinfo *resolve(const SshConfig *config, Deadline deadline, Fault *fault);
