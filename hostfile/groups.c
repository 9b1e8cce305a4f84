#include "hostfile/groups.h"

#include "hostfile/hostset.h"

static void free_group(void *data)
{
    HostGroup *group = data;
    g_free(group->value);
    g_ptr_array_unref(group->hosts);
    g_free(group);
}

HostGroups *host_groups_new(void)
{
    return g_ptr_array_new_with_free_func(free_group);
}

static gboolean has_value(const void *group, const void *value)
{
    return g_str_equal(((const HostGroup *)group)->value, value);
}

void host_groups_add(HostGroups *groups, const char *value, const char *host)
{
    unsigned index;
    if (!g_ptr_array_find_with_equal_func(groups, value, has_value, &index)) {
        HostGroup *group = g_new(HostGroup, 1);
        *group = (HostGroup){g_strdup(value), g_ptr_array_new()};
        index = groups->len;
        g_ptr_array_add(groups, group);
    }
    g_ptr_array_add(((HostGroup *)groups->pdata[index])->hosts, (char *)host);
}

const HostGroup *host_groups_majority(const HostGroups *groups)
{
    const HostGroup *largest = NULL;
    for (unsigned i = 0; i < groups->len; i++) {
        const HostGroup *group = groups->pdata[i];
        if (!largest || group->hosts->len > largest->hosts->len)
            largest = group;
    }
    return largest;
}

char *host_groups_describe(const HostGroups *groups)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < groups->len; i++) {
        const HostGroup *group = groups->pdata[i];
        g_string_append_printf(text, "%s%s", i ? ", " : "", group->value);
        if (groups->len > 1) {
            g_autofree char *hosts = hostset_fold(group->hosts);
            g_string_append_printf(text, " on %s", hosts);
        }
    }
    return g_string_free(text, FALSE);
}
