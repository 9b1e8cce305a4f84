/* Host names written as a set: gpu[01-31,40],login1. */
#pragma once

#include <glib.h>

/* Folds an array of names into text that the host parser reads back as the same set. */
char *hostset_fold(const GPtrArray *names);

/* The reverse: the names in order, each once. Commas, spaces and newlines all separate. */
GPtrArray *hostset_expand(const char *text, GError **error);
