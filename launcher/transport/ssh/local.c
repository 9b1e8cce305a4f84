#include "launcher/transport/ssh/local.h"

#include <glib.h>
#include <ifaddrs.h>
#include <netinet/in.h>

bool local_name(const char *name)
{
    return g_ascii_strcasecmp(name, "localhost") == 0 ||
           g_ascii_strcasecmp(name, g_get_host_name()) == 0;
}

static bool same_address(const struct sockaddr *first, const struct sockaddr *second)
{
    if (!first || first->sa_family != second->sa_family)
        return false;
    if (first->sa_family == AF_INET) {
        const struct sockaddr_in *a = (const void *)first, *b = (const void *)second;
        return a->sin_addr.s_addr == b->sin_addr.s_addr;
    }
    const struct sockaddr_in6 *a = (const void *)first, *b = (const void *)second;
    return first->sa_family == AF_INET6 && IN6_ARE_ADDR_EQUAL(&a->sin6_addr, &b->sin6_addr);
}

bool local_address(const struct addrinfo *addresses)
{
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0)
        return false;
    bool found = false;
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        for (const struct ifaddrs *own = interfaces; own; own = own->ifa_next)
            found |= same_address(own->ifa_addr, address->ai_addr);
    }
    freeifaddrs(interfaces);
    return found;
}
