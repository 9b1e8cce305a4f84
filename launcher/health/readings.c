#include "launcher/health/readings.h"

#include "launcher/report/printable.h"

#include <string.h>

/* So that a number from a host can be converted to any 64-bit type. */
#define MAX_NUMBER 1e18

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

double leading_number(const char *text)
{
    double number = text && g_ascii_isdigit(*text) ? g_ascii_strtod(text, NULL) : -1;
    return MIN(number, MAX_NUMBER);
}

char *text_match(const char *text, const char *pattern)
{
    if (!text)
        return NULL;
    /* Every host's text meets the same few patterns. */
    static GData *compiled;
    GRegex *regex = g_datalist_get_data(&compiled, pattern);
    if (!regex) {
        regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
        g_datalist_set_data(&compiled, pattern, regex);
    }
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

double number_match(const char *text, const char *pattern)
{
    g_autofree char *found = text_match(text, pattern);
    return leading_number(found);
}
