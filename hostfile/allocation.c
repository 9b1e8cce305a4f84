#include "hostfile/allocation.h"

#include "base/text.h"
#include "hostfile/hostset.h"
#include "hostfile/words.h"

GPtrArray *allocation_from_names(const char *text, GError **error)
{
    g_autoptr(GPtrArray) names = hostset_expand(text, error);
    if (!names)
        return NULL;
    GPtrArray *hosts = host_array_new();
    for (unsigned i = 0; i < names->len; i++)
        g_ptr_array_add(hosts, host_new(names->pdata[i]));
    return hosts;
}

GPtrArray *allocation_from_pairs(const char *text, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (;;) {
        bool after_comma = false;
        g_autofree char *name = words_next(&text, &after_comma);
        if (!name)
            return allocation_from_names(names->str, error);
        g_autofree char *cores = words_next(&text, &after_comma);
        if (!cores || !text_is_made_of(cores, G_CSET_DIGITS)) {
            input_error_about(error, name, "is not followed by its number of cores");
            return NULL;
        }
        g_string_append_printf(names, "%s,", name);
    }
}
