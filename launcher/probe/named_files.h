/* Which words of a command may name a file that it reads, judged by their spelling. Pure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *path;
    bool is_config; /* so it is sure to be an input; any other may yet be an output */
} NamedFile;

/* An array of NamedFile, less those that look like outputs. */
GPtrArray *named_files_find(char **command);
