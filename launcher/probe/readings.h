/* What the collect applet found, by keys such as "read=/proc/meminfo". Pure. */
#pragma once

#include <glib.h>

/* Sorted by key, with numbers in their order. Keys and values are printable. */
typedef GTree Readings;

Readings *readings_new(void);
void readings_add(Readings *readings, const GString *output);

/* NULL if there is none. */
const char *readings_text(Readings *readings, const char *key, ...) G_GNUC_PRINTF(2, 3);
/* The keys that match a pattern with * in it. The array does not own them. */
GPtrArray *readings_keys(Readings *readings, const char *pattern);
