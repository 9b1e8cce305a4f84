/* The lines of an INI file, with no meaning given to them yet. */
#pragma once

#include <glib.h>

typedef struct {
    unsigned line;
    char *section; /* set on a section's heading, which has no key */
    char *key;
    GString *value; /* a line of text for each line of the file, if it goes on over several */
} IniItem;

/* Returns IniItems in order. An indented line goes on from the key above it, unless it has the
 * form "key =", or "key:" with a key that is_key() knows. */
GPtrArray *ini_items_parse(const char *text, const char *path, gboolean (*is_key)(const char *),
                           GError **error);
