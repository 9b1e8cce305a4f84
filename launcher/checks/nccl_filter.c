#include "launcher/checks/nccl_filter.h"

#include <glib.h>
#include <string.h>

bool nccl_filter_passes(const char *filter, const char *name, unsigned port)
{
    if (!filter)
        return true;
    bool excludes = *filter == '^';
    bool is_exact = filter[excludes] == '=';
    g_auto(GStrv) items = g_strsplit(filter + excludes + is_exact, ",", -1);
    bool has_items = false, matches = false;
    for (char **item = items; *item; item++) {
        size_t length = strcspn(*item, ":");
        bool fits_port =
            !port || !(*item)[length] || g_ascii_strtoull(*item + length + 1, NULL, 10) == port;
        has_items |= length > 0;
        matches |= length > 0 && fits_port && strncmp(*item, name, length) == 0 &&
                   (!is_exact || !name[length]);
    }
    return (matches || !has_items) != excludes;
}
