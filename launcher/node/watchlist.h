/* The descriptors for one turn of the helper's loop. */
#pragma once

#include "buffer.h"

#include <poll.h>

typedef void Watcher(void *owner);

typedef struct {
    Buffer descriptors; /* struct pollfd */
    Buffer calls;
} Watchlist;

/* A descriptor of -1 is passed over. */
void watchlist_add(Watchlist *list, int descriptor, short events, Watcher *watcher, void *owner);

/* Waits up to the deadline, calls the watchers of what is ready, and empties the list. */
void watchlist_run(Watchlist *list, long long deadline_ms);
void watchlist_clear(Watchlist *list);

long long now_ms(void);

void descriptor_unblock(int descriptor);
/* Leaves -1 in its place. */
void descriptor_close(int *descriptor);
