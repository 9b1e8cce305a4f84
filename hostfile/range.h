/* One name with ranges in it, such as rack[1-2]-gpu[01-16,20]. */
#pragma once

#include <glib.h>

/* Returns the checked host names in order. An IPv6 address in brackets gives that address. */
GPtrArray *range_expand(const char *pattern, GError **error);
