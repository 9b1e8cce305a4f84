/* Shuts a socket down at a deadline, which ends any libssh call that waits on it. libssh's own
 * timeout starts again with each call, and does not cover the agent. */
#pragma once

#include "base/deadline.h"

typedef struct Watchdog Watchdog;

/* The socket must stay open until the watchdog is stopped. */
Watchdog *watchdog_start(Deadline deadline, int socket);
/* Frees it, and says whether the deadline came first. */
bool watchdog_stop(Watchdog *watchdog);
