/* A helper's connection to the launcher, which a new one may replace. */
#pragma once

#include "watchlist.h"
#include "wire.h"

#include <stdbool.h>

#define UPLINK_SOCKET "uplink"

typedef struct {
    Wire wire;
    int input, output; /* -1 while there is no connection */
    int listener;      /* for a new connection; -1 if none can come */
} Uplink;

/* Takes the descriptors. */
void uplink_open(Uplink *uplink, int input, int output, int listener);
/* Sends what it can, and watches for the rest. */
void uplink_watch(Uplink *uplink, Watchlist *list);
/* Sends what it can, and takes no more connections. */
void uplink_disconnect(Uplink *uplink);
