#include "base/printable.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    MAX_LINE_CHARACTERS = 400,
};

static bool is_hidden(gunichar c)
{
    return g_unichar_iscntrl(c) || g_unichar_type(c) == G_UNICODE_FORMAT;
}

char *printable(const char *text, const char *keep)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *clean = g_string_new(NULL);
    for (const char *c = valid; *c; c = g_utf8_next_char(c)) {
        if (c[0] == '\033' && c[1] == '[') {
            c += 1 + strspn(c + 2, "0123456789;?");
            c += g_ascii_isalpha(c[1]) ? 1 : 0;
        } else if (*c == '\t') {
            g_string_append_c(clean, ' ');
        } else if (*c == '\n' || strchr(keep, *c) || !is_hidden(g_utf8_get_char(c))) {
            g_string_append_unichar(clean, g_utf8_get_char(c));
        }
    }
    return g_string_free(clean, FALSE);
}

char *printable_tail(const char *text, unsigned line_count)
{
    g_autofree char *clean = printable(text, "\r");
    GString *tail = g_string_new(NULL);
    for (char *end = clean + strlen(clean); end && line_count > 0;) {
        *end = '\0';
        end = memrchr(clean, '\n', (size_t)(end - clean));
        char *line = g_strchomp(end ? end + 1 : clean);
        /* Of a progress bar, only its last state was left on the screen. */
        if (strchr(line, '\r'))
            line = strrchr(line, '\r') + 1;
        if (!*line)
            continue;
        if (tail->len > 0)
            g_string_prepend_c(tail, '\n');
        if (g_utf8_strlen(line, -1) > MAX_LINE_CHARACTERS) {
            *g_utf8_offset_to_pointer(line, MAX_LINE_CHARACTERS) = '\0';
            g_string_prepend(tail, "...");
        }
        g_string_prepend(tail, line);
        line_count--;
    }
    return g_string_free(tail, FALSE);
}
