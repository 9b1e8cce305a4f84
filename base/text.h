/* Text that a person typed or saved, and errors about it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define INPUT_ERROR input_error_quark()
GQuark input_error_quark(void);

/* These return false, so that a check can set its error and return in one statement. */
bool input_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The message starts with the word, as text_quote() shows it. */
bool input_error_about(GError **error, const char *word, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Puts "source:line: " before the error, or "source: " if line is 0. */
bool input_error_locate(GError **error, const char *source, unsigned line);

/* A word in quotes, fit for a message: short, and with no control characters. */
char *text_quote(const char *word);

/* A file's bytes as a string with no BOM and "\n" line ends. Refuses UTF-16 and binary data. */
char *text_from_bytes(const char *bytes, size_t length, GError **error);

/* Copies the line at the cursor and moves past it. NULL at the end of the text. */
char *text_next_line(const char **cursor);

/* Spaces include the no-break and zero-width ones that come along from web pages. */
const char *text_skip_spaces(const char *text);
char *text_trim(const char *text, size_t length);

/* False for empty text. */
bool text_is_made_of(const char *text, const char *characters);

bool text_to_number(const char *text, unsigned min, unsigned max, unsigned *number, GError **error);
