/* Finds a host's addresses and connects to one. libssh would try only the first, and has no
 * deadline for the lookup. */
#pragma once

#include "base/deadline.h"
#include "launcher/transport/ssh/failure.h"

typedef struct Addresses Addresses;

/* Never NULL: tcp_connect() reports a failed lookup. */
Addresses *addresses_resolve(const SshConfig *config, Deadline deadline);
/* Whether an interface has one of these very addresses: 127.0.0.2 does not count. */
bool addresses_are_local(const Addresses *addresses);
void addresses_free(Addresses *addresses);

/* A socket to whichever address answers first, or -1 with a failure. */
int tcp_connect(const Addresses *addresses, Deadline deadline, Failure *failure);
