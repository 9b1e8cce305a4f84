/* getaddrinfo() with a deadline. */
#pragma once

#include "launcher/loop/deadline.h"
#include "launcher/ssh/fault.h"

#include <netdb.h>

/* NULL with a fault, or a list for freeaddrinfo(). */
struct addrinfo *resolve(const SshConfig *config, Deadline deadline, Fault *fault);
