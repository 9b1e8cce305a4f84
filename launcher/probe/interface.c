#include "launcher/probe/interface.h"

#include "base/printable.h"

#include <arpa/inet.h>

enum {
    MAX_LINES = 4096,
};

static unsigned number_up_to(const char *text, unsigned most)
{
    guint64 number = 0;
    g_ascii_string_to_unsigned(text, 10, 0, most, &number, NULL);
    return (unsigned)number;
}

static bool read_line(const char *line, Interface *interface)
{
    enum {
        NAME,
        ADDRESS,
        PREFIX,
        FLAGS,
        MAC,
        MEGABITS,
        KIND,
        MTU,
        FIELD_COUNT
    };
    g_auto(GStrv) fields = g_strsplit(line, " ", FIELD_COUNT);
    if (g_strv_length(fields) < FIELD_COUNT)
        return false;
    struct in_addr address = {0};
    inet_pton(AF_INET, fields[ADDRESS], &address);
    unsigned flags = number_up_to(fields[FLAGS], G_MAXUINT);
    *interface = (Interface){
        .address = ntohl(address.s_addr),
        .prefix = number_up_to(fields[PREFIX], 32),
        .megabits = number_up_to(fields[MEGABITS], G_MAXINT),
        .mtu = number_up_to(fields[MTU], G_MAXINT),
        .is_up = (flags & IFF_UP) && (flags & IFF_RUNNING),
        .is_loopback = flags & IFF_LOOPBACK,
        .is_tunnel = flags & IFF_POINTOPOINT,
        .is_bridge = g_str_equal(fields[KIND], "bridge"),
    };
    g_strlcpy(interface->name, fields[NAME], sizeof interface->name);
    g_strlcpy(interface->mac, fields[MAC], sizeof interface->mac);
    return true;
}

GArray *interfaces_read(const char *listing)
{
    g_autofree char *clean = printable(listing, "");
    g_auto(GStrv) lines = g_strsplit(clean, "\n", MAX_LINES);
    GArray *interfaces = g_array_new(FALSE, FALSE, sizeof(Interface));
    g_autoptr(GHashTable) addressed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Interface interface;
    for (char **line = lines; *line; line++) {
        if (read_line(*line, &interface) && interface.address) {
            g_array_append_val(interfaces, interface);
            g_hash_table_add(addressed, g_strdup(interface.name));
        }
    }
    for (char **line = lines; *line; line++) {
        if (read_line(*line, &interface) && !g_hash_table_contains(addressed, interface.name))
            g_array_append_val(interfaces, interface);
    }
    return interfaces;
}

bool interfaces_are_the_same(const GArray *a, const GArray *b)
{
    bool same = a->len == b->len;
    for (unsigned i = 0; same && i < a->len; i++) {
        const Interface *left = &g_array_index(a, Interface, i),
                        *right = &g_array_index(b, Interface, i);
        same = left->address == right->address && g_str_equal(left->mac, right->mac);
    }
    return same;
}

guint32 interface_mask(const Interface *interface)
{
    return interface->prefix ? G_MAXUINT32 << (32 - interface->prefix) : 0;
}

static char *dotted(guint32 address)
{
    char text[INET_ADDRSTRLEN];
    return g_strdup(inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, text, sizeof text));
}

char *interface_address(const Interface *interface)
{
    return dotted(interface->address);
}

char *interface_subnet(const Interface *interface)
{
    g_autofree char *base = dotted(interface->address & interface_mask(interface));
    return g_strdup_printf("%s/%u", base, interface->prefix);
}
