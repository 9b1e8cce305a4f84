/* Picks words and numbers out of what a program printed. */
#pragma once

#include <glib.h>

/* The number that the text starts with; -1 if there is none, or no text. */
double leading_number(const char *text);
/* The first group of a regular expression in which ^ and $ fit any line; NULL if none matches. */
char *text_match(const char *text, const char *pattern);
/* The same as a number, or -1. */
double number_match(const char *text, const char *pattern);
