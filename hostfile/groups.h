/* Hosts sorted by some value that they have, such as a version or an interface's name. */
#pragma once

#include <glib.h>

typedef struct {
    char *value;
    GPtrArray *hosts; /* names, which are not copied */
} HostGroup;

/* An array of HostGroup, in the order that their values first came. */
typedef GPtrArray HostGroups;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostGroups, g_ptr_array_unref)

HostGroups *host_groups_new(void);
void host_groups_add(HostGroups *groups, const char *value, const char *host);

/* The largest group, and of equals the earliest. NULL if there is none. */
const HostGroup *host_groups_majority(const HostGroups *groups);

/* "eth0 on qs[1-2], ens5 on qs3", or the value alone if all hosts have it. */
char *host_groups_describe(const HostGroups *groups);
