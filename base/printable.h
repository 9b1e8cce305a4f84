/* Text from a host, made safe for a terminal and for JSON. */
#pragma once

#include <stddef.h>

/* Valid UTF-8 with no control characters or escape sequences but newlines and those in `keep`. */
char *printable(const char *text, const char *keep);

/* The last lines of a program's output that are not blank, printable and cut to a sane width. */
char *printable_tail(const char *text, unsigned line_count);
