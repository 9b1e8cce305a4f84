/* Recognises this machine. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

bool local_name(const char *name);
/* Whether an interface has one of these very addresses: 127.0.0.2 does not count. */
bool local_address(const struct addrinfo *addresses);
