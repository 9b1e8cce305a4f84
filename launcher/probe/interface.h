/* A host's network interfaces, from the interfaces applet. Pure. */
#pragma once

#include <glib.h>
#include <net/if.h>
#include <stdbool.h>

/* One for each IPv4 address, and one for an interface that has none. */
typedef struct {
    char name[IF_NAMESIZE];
    guint32 address; /* in host order; 0 if it has none */
    unsigned prefix;
    char mac[64];
    unsigned megabits, mtu; /* 0 if unknown */
    bool is_up, is_loopback, is_tunnel, is_bridge;
} Interface;

/* An array of Interface. */
GArray *interfaces_read(const char *listing);

/* Whether the two lists are those of one machine. */
bool interfaces_are_the_same(const GArray *a, const GArray *b);

guint32 interface_mask(const Interface *interface);
char *interface_address(const Interface *interface);
/* "192.168.60.0/24" */
char *interface_subnet(const Interface *interface);
