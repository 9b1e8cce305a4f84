/* One entry of a host list: "root@gpu[1-4]:8" or "qs2 slots=4 port=2222". */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *pattern; /* for range_expand() */
    char *user;
    unsigned port;
    bool has_slots; /* because 0 slots is allowed, and leaves the host out */
    unsigned slots;
    unsigned max_slots;
} HostEntry;

/* Reads the entry at the cursor, within one line, and moves past it. At the line's end it returns
 * NULL and leaves error, which is required, unset. in_file also allows "qs2,4", which as an
 * argument may well mean qs2,qs4. */
HostEntry *host_entry_next(const char **cursor, bool in_file, GError **error);

void host_entry_free(HostEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostEntry, host_entry_free)
