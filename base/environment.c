#include "base/environment.h"

#include "base/argv.h"

#include <string.h>

struct Environment {
    GPtrArray *entries;
    GHashTable *places; /* a name to the index of its first entry */
};

static void append(Environment *environment, char *entry)
{
    g_autofree char *name = g_strndup(entry, strcspn(entry, "="));
    if (strchr(entry, '=') && !g_hash_table_contains(environment->places, name))
        g_hash_table_insert(environment->places, g_steal_pointer(&name),
                            GUINT_TO_POINTER(environment->entries->len));
    g_ptr_array_add(environment->entries, entry);
}

Environment *environment_new(char **entries)
{
    Environment *environment = g_new(Environment, 1);
    *environment =
        (Environment){argv_new(), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (; entries && *entries; entries++)
        append(environment, g_strdup(*entries));
    return environment;
}

char **environment_finish(Environment *environment)
{
    char **entries = argv_finish(environment->entries);
    g_hash_table_unref(environment->places);
    g_free(environment);
    return entries;
}

void environment_free(Environment *environment)
{
    if (environment)
        g_strfreev(environment_finish(environment));
}

static char **find(const Environment *environment, const char *name)
{
    void *index;
    return g_hash_table_lookup_extended(environment->places, name, NULL, &index)
               ? (char **)&environment->entries->pdata[GPOINTER_TO_UINT(index)]
               : NULL;
}

const char *environment_get(const Environment *environment, const char *name)
{
    char **entry = find(environment, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

void environment_set(Environment *environment, const char *name, const char *value, bool overwrite)
{
    char **old = find(environment, name);
    if (!old) {
        append(environment, g_strconcat(name, "=", value, NULL));
    } else if (overwrite) {
        g_autofree char *replaced = *old;
        *old = g_strconcat(name, "=", value, NULL);
    }
}
