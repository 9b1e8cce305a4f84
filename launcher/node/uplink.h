/* A node's connection to the launcher, and the decision that the launcher is gone.
 *
 * A closed connection looks the same whether SSH broke or the launcher was killed. So nodes tell
 * each other over lifelines whether they still have theirs. While any of its peers does, a node
 * waits for the launcher to attach anew. */
#pragma once

#include "watchlist.h"
#include "wire.h"

#define UPLINK_SOCKET "uplink"

typedef struct Lifeline Lifeline;

typedef struct {
    Wire wire;
    int input, output; /* -1 while there is no connection */
    int listener;      /* for a new connection; -1 if none can come */
    Lifeline *lifelines;
    long long last_heard_ms;
    long long patience_ms; /* 0: wait for ever */
} Uplink;

/* Takes the descriptors. */
void uplink_open(Uplink *uplink, int input, int output, int listener);
void uplink_add_lifeline(Uplink *uplink, int connection);

/* Sends what it can. Returns how long poll() may wait. */
int uplink_watch(Uplink *uplink, Watchlist *list);

bool uplink_is_abandoned(const Uplink *uplink);
void uplink_close(Uplink *uplink);
