#include "launcher/probe/readings.h"

#include "base/printable.h"

#include <string.h>

static int compare_keys(const void *a, const void *b, void *data)
{
    (void)data;
    return strverscmp(a, b);
}

Readings *readings_new(void)
{
    return g_tree_new_full(compare_keys, NULL, g_free, g_free);
}

void readings_add(Readings *readings, const GString *output)
{
    const char *end = output->str + output->len;
    for (const char *key = output->str, *value; key < end && (value = key + strlen(key) + 1) < end;
         key = value + strlen(value) + 1)
        g_tree_insert(readings, printable(key, ""), g_strchomp(printable(value, "")));
}

const char *readings_text(Readings *readings, const char *key, ...)
{
    va_list arguments;
    va_start(arguments, key);
    g_autofree char *raw = g_strdup_vprintf(key, arguments);
    va_end(arguments);
    g_autofree char *clean = printable(raw, "");
    return g_tree_lookup(readings, clean);
}

typedef struct {
    GPatternSpec *pattern;
    GPtrArray *keys;
} Search;

static gboolean take_if_matching(void *key, void *value, void *data)
{
    (void)value;
    const Search *search = data;
    if (g_pattern_match_string(search->pattern, key))
        g_ptr_array_add(search->keys, key);
    return FALSE;
}

GPtrArray *readings_keys(Readings *readings, const char *pattern)
{
    g_autoptr(GPatternSpec) compiled = g_pattern_spec_new(pattern);
    Search search = {compiled, g_ptr_array_new()};
    g_tree_foreach(readings, take_if_matching, &search);
    return search.keys;
}
