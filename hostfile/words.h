/* Splits a host list into words. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Copies the word at the cursor and moves past it; NULL at the end. Comments and stray
 * spaces are dropped, so "gpu[1, 2] : 4" and "slots = 4" are one word each. */
char *words_next(const char **cursor, bool *after_comma);

/* The offset of the line's comment, or of its end. */
size_t words_comment_start(const char *line);
