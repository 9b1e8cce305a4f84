/* Building command lines, and matching the words in them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

GPtrArray *argv_new(void);
void argv_add(GPtrArray *argv, ...) G_GNUC_NULL_TERMINATED;
void argv_add_printf(GPtrArray *argv, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The words may be NULL. */
void argv_add_all(GPtrArray *argv, char **words);
/* Frees the array, and returns its words as a string vector. */
char **argv_finish(GPtrArray *argv);

/* Text that a shell splits back into these words. Only those that need quotes get them. */
char *argv_to_shell(char **words);

/* Whether the word matches one of the patterns, which have * as a wildcard and spaces between
 * them. NULL has no patterns. */
bool word_matches(const char *word, const char *patterns);
/* The words may be NULL. */
bool any_word_matches(char **words, const char *patterns);
