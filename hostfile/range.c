#include "hostfile/range.h"

#include "base/text.h"
#include "hostfile/host.h"

#include <string.h>

static bool too_many(const char *pattern, GError **error)
{
    return input_error_about(error, pattern, "is too many hosts; the limit is %d", HOST_MAX_COUNT);
}

static bool read_bound(const char *text, guint64 *bound)
{
    return g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64 - 1, bound, NULL);
}

/* Adds the numbers of "7" or "01-16", as wide as the first is written. */
static bool add_span(GPtrArray *numbers, char *span, const char *pattern, GError **error)
{
    char *dash = strchr(span, '-');
    const char *last_text = dash ? dash + 1 : span;
    if (dash)
        *dash = '\0';
    guint64 first = 0;
    guint64 last = 0;
    if (!read_bound(span, &first) || !read_bound(last_text, &last))
        return input_error_about(error, pattern, "has a bad range; write it like gpu[01-16,20]");
    if (last < first)
        return input_error_about(error, pattern, "has a range that runs backwards");
    size_t width = strlen(span);
    if (width > HOST_MAX_NAME_LENGTH)
        return input_error_about(error, pattern, "is too long for a host name");
    if (last_text[0] == '0' && strlen(last_text) != width)
        return input_error_about(error, pattern, "has a range whose ends are padded differently");
    if (last - first >= HOST_MAX_COUNT - numbers->len)
        return too_many(pattern, error);
    for (guint64 number = first; number <= last; number++)
        g_ptr_array_add(numbers, g_strdup_printf("%0*" G_GUINT64_FORMAT, (int)width, number));
    return true;
}

static GPtrArray *read_numbers(const char *start, const char *end, const char *pattern,
                               GError **error)
{
    g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *spans = g_strndup(start, end - start);
    char *rest = NULL;
    for (char *span = strtok_r(spans, ",", &rest); span; span = strtok_r(NULL, ",", &rest)) {
        if (!add_span(numbers, span, pattern, error))
            return NULL;
    }
    if (numbers->len == 0) {
        input_error_about(error, pattern, "has an empty range");
        return NULL;
    }
    return g_steal_pointer(&numbers);
}

/* The endings that the pattern's next part offers: a range's numbers, or one piece of text. */
static GPtrArray *read_part(const char **cursor, const char *pattern, GError **error)
{
    const char *start = *cursor;
    if (*start != '[') {
        *cursor = strchrnul(start, '[');
        GPtrArray *piece = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(piece, g_strndup(start, *cursor - start));
        return piece;
    }
    const char *end = strchr(start, ']');
    if (!end) {
        input_error_about(error, pattern, "has a '[' with no ']'");
        return NULL;
    }
    *cursor = end + 1;
    return read_numbers(start + 1, end, pattern, error);
}

static bool append_endings(GPtrArray **names, const GPtrArray *endings, const char *pattern,
                           GError **error)
{
    if ((guint64)(*names)->len * endings->len > HOST_MAX_COUNT)
        return too_many(pattern, error);
    g_autoptr(GPtrArray) beginnings = *names;
    *names = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < beginnings->len; i++) {
        for (unsigned j = 0; j < endings->len; j++) {
            char *name = g_strconcat(beginnings->pdata[i], endings->pdata[j], NULL);
            g_ptr_array_add(*names, name);
            if (strlen(name) > HOST_MAX_NAME_LENGTH)
                return host_check_name(name, error);
        }
    }
    return true;
}

GPtrArray *range_expand(const char *pattern, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (pattern[0] == '[' && g_str_has_suffix(pattern, "]") && strchr(pattern, ':')) {
        g_ptr_array_add(names, g_strndup(pattern + 1, strlen(pattern) - 2));
    } else {
        g_ptr_array_add(names, g_strdup(""));
        for (const char *cursor = pattern; *cursor;) {
            g_autoptr(GPtrArray) endings = read_part(&cursor, pattern, error);
            if (!endings || !append_endings(&names, endings, pattern, error))
                return NULL;
        }
    }
    for (unsigned i = 0; i < names->len; i++) {
        if (!host_check_name(names->pdata[i], error))
            return NULL;
    }
    return g_steal_pointer(&names);
}
