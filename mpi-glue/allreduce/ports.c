#include "ports.h"

#include "sysfile.h"

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PORTS = 64,
    RDMA_PORT_ACTIVE = 4
};

struct port {
    char name[80];
    double bytes_per_second;
};

/* As in "[0]mlx5_0:1/IB", "[0]eth0:10.0.0.1<0>" or "eth0,eth1". */
static bool mentions(const char *text, const char *name)
{
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text || strchr("], ", at[-1])) && strchr(":/,", at[strlen(name)]))
            return true;
    return false;
}

static bool read_rdma_port(const char *folder, const char *named, struct port *port)
{
    const char *device = folder + strlen("/sys/class/infiniband/");
    snprintf(port->name, sizeof port->name, "%.*s:%s", (int)strcspn(device, "/"), device,
             strrchr(folder, '/') + 1);
    port->bytes_per_second = sysfile_number(folder, "rate", "") * 1e9 / CHAR_BIT;
    return sysfile_number(folder, "state", "") == RDMA_PORT_ACTIVE &&
           (!*named || mentions(named, port->name));
}

static bool read_interface(const char *folder, const char *named, struct port *port)
{
    snprintf(port->name, sizeof port->name, "%s", strrchr(folder, '/') + 1);
    port->bytes_per_second = sysfile_number(folder, "speed", "") * 1e6 / CHAR_BIT;
    return mentions(named, port->name);
}

static int fastest_first(const void *a, const void *b)
{
    const struct port *first = a, *second = b;
    if (first->bytes_per_second == second->bytes_per_second)
        return strcmp(first->name, second->name);
    return first->bytes_per_second > second->bytes_per_second ? -1 : 1;
}

static struct ports find(const char *pattern,
                         bool (*read_port)(const char *, const char *, struct port *),
                         const char *named, int most)
{
    struct port all[MAX_PORTS];
    int count = 0;
    glob_t folders = {0};
    glob(pattern, 0, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc && count < MAX_PORTS; i++)
        count += read_port(folders.gl_pathv[i], named, &all[count]);
    globfree(&folders);
    qsort(all, count, sizeof *all, fastest_first);

    struct ports ports = {count < most ? count : most};
    size_t length = 0;
    for (int i = 0; i < ports.count; i++) {
        ports.bytes_per_second =
            all[i].bytes_per_second > 0 ? ports.bytes_per_second + all[i].bytes_per_second : 0;
        if (length < sizeof ports.names)
            length += snprintf(ports.names + length, sizeof ports.names - length, "%s%s",
                               i ? ", " : "", all[i].name);
    }
    return ports;
}

struct ports ports_of_rdma(const char *named, int most)
{
    return find("/sys/class/infiniband/*/ports/*", read_rdma_port, named, most);
}

struct ports ports_of_sockets(const char *named, int most)
{
    return find("/sys/class/net/*", read_interface, named, most);
}
