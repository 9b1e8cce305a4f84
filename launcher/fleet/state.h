/* What the files of the fleet share. */
#pragma once

#include "launcher/fleet/fleet.h"
#include "launcher/fleet/guard.h"
#include "launcher/fleet/liveness.h"

/* It is reference-counted, since a new login may outlast the fleet. */
typedef struct {
    Fleet *fleet; /* NULL once it is released */
    const Host *host;
    Transport *transport;
    Connection connection;
    bool is_admitted; /* its connection is complete */

    HostState state;
    Liveness liveness;
    unsigned pending_logins;
    bool may_reconnect, owes_answer;
    bool was_announced, was_reattached, loss_was_reported;
    uint32_t sent_at_ping, received_at_ping, received_at_tick; /* frames */
    bool timed_out;       /* it, or a helper inside it, stayed silent */
    double away_seconds;  /* for which gpurun did not run, since the host last answered */
    Finding *login_error; /* of the last new login, while it is interrupted; or NULL */
    bool login_error_is_news;
} FleetHost;

/* What a task of fleet_for_each() is at. */
typedef struct {
    const Host *host;
    const char *stage;
    bool is_stuck;
} Progress;

struct Fleet {
    const JobSpec *spec;
    TransportFactory *make_transport;
    GHashTable *hosts;    /* HostId to FleetHost */
    GHashTable *progress; /* HostId to Progress, for every host that was ever worked on */
    Guard *guard;         /* NULL until reconnection is enabled */

    guint heartbeat;
    gint64 last_tick; /* by the wall clock, which goes on while the machine sleeps */
    void (*on_change)(void *owner, HostId id, HostState state);
    void *owner;
    GCond change;
};

FleetHost *fleet_host(const Fleet *fleet, HostId id);
void fleet_host_unref(void *host);
/* Of FleetHost, in the user's order. It holds a reference to each. */
GPtrArray *fleet_hosts(const Fleet *fleet);

/* heartbeat.c */
void heartbeat_start(Fleet *fleet);
/* Call it again when the connection has more helpers. */
void heartbeat_watch(FleetHost *host);
void heartbeat_ping(FleetHost *host);

/* reconnect.c: starts one new login. */
void reconnect_start(FleetHost *host);

/* loss.c: tells the user of hosts that are newly interrupted, and of why their logins fail. */
void loss_announce(const Fleet *fleet, const GPtrArray *hosts);
