/* Host names written as a set: gpu[01-31,40],login1. */
#pragma once

#include <glib.h>

/* Folds an array of names into text that the host parser reads back as the same set. */
char *hostset_fold(const GPtrArray *names);
