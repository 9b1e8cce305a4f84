/* Finding and reading the files that settings come from. */
#pragma once

#include <glib.h>

enum {
    FILE_MAX_HOSTS_KIB = 16 * 1024,
    FILE_MAX_INI_KIB = 4 * 1024,
    FILE_MAX_YAML_KIB = 32, /* libyaml's time grows with the square of the nesting */
};

/* Returns the text as text_from_bytes() gives it. Pipes work too. Errors start with the path. */
char *file_read(const char *path, size_t max_kib, GError **error);

/* The same for a file that is already open. */
char *file_read_open(int fd, const char *path, size_t max_kib, GError **error);

/* Expands a leading ~. If named_in is not NULL, a relative path starts from that file's folder. */
char *file_resolve(const char *path, const char *named_in);
