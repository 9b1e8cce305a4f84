/* Who or what may be behind a slow sample. Pure. */
#pragma once

#include "launcher/view/link_table.h"

/* Whether the host has been slow on this side with every partner. */
bool side_is_slow(const LinkTable *table, const LinkHost *host, Side side);

/* Whether the link is slow although each of its ends has been fast with another partner. */
bool path_is_slow(const LinkTable *table, const Link *link);

/* Counts the host's partners on this side that have been fast with somebody, and adds their names
 * to the array unless it is NULL. */
unsigned find_fast_partners(const LinkTable *table, const LinkHost *host, Side side,
                            GPtrArray *names);
