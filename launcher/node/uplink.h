/* A node's connection to the launcher, which a new one may replace. */
#pragma once

#include "watchlist.h"
#include "wire.h"

#include <stdbool.h>

#define UPLINK_SOCKET "uplink"

typedef struct {
    Wire wire;
    int input, output; /* -1 while there is no connection */
    int listener;      /* for a new connection; -1 if none can come */
    long long last_heard_ms;
    long long timeout_ms; /* 0: wait for ever */
} Uplink;

/* Takes the descriptors. */
void uplink_open(Uplink *uplink, int input, int output, int listener);
/* Sends what it can, and watches for the rest. */
void uplink_watch(Uplink *uplink, Watchlist *list);
/* When the launcher will have been silent for too long, on the clock of now_ms(). */
long long uplink_deadline_ms(const Uplink *uplink);
/* Sends what it can, and takes no more connections. */
void uplink_disconnect(Uplink *uplink);
