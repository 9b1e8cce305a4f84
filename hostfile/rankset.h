/* Ranks written as a set: 0,4-7. */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool rankset_check(const char *text, GError **error);

/* The text must have passed rankset_check(). */
bool rankset_contains(const char *text, unsigned rank);
