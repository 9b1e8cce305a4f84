/* Pings the helpers, and carries out what liveness.h decides. */
#include "base/signals.h"
#include "launcher/fleet/remote.h"
#include "launcher/fleet/state.h"
#include "launcher/view/console.h"

static unsigned long milliseconds(double seconds)
{
    return (unsigned long)(seconds * 1000);
}

static void notify(FleetHost *host, HostState state)
{
    Fleet *fleet = host->fleet;
    host->state = state;
    g_cond_broadcast(&fleet->change);
    if (fleet->on_change)
        fleet->on_change(fleet->owner, host->host->id, state);
}

void heartbeat_ping(FleetHost *host)
{
    Helper *helper = host->connection.host_helper;
    /* A child of ours needs no timeout, since it sees its connection close. */
    helper_ping(helper, host->connection.can_reopen
                            ? milliseconds(liveness_helper_timeout(&host->liveness))
                            : 0);
    host->sent_at_ping = helper->wire.last_sent;
    host->received_at_ping = helper->wire.last_received;
}

static void on_answer(void *owner)
{
    FleetHost *host = owner;
    bool is_news = host->state == HOST_INTERRUPTED || host->owes_answer;
    if (host->was_reattached)
        console_say("the %s connection to %s broke and was made again; the job goes on",
                    host->transport->kind->name, host->host->name);
    else if (host->was_announced)
        console_say("%s answers again after %.0f s; the job goes on", host->host->name,
                    host->liveness.silence);
    liveness_heard(&host->liveness);
    g_clear_pointer(&host->login_error, finding_free);
    host->owes_answer = host->was_announced = host->was_reattached = false;
    host->away_seconds = 0;
    if (is_news && host->state != HOST_LOST)
        notify(host, HOST_UP);
}

static void time_out(FleetHost *host, Helper *helper)
{
    host->timed_out = true;
    helper_lose(helper);
}

/* These notice a container that is paused, or a rank's helper that is stopped. */
static void ping_inner(Helper *helper, void *owner)
{
    FleetHost *host = owner;
    double timeout = host->liveness.timeout;
    if (helper->state != HELPER_READY)
        return;
    if (helper->unanswered_pings * liveness_ping_seconds(timeout) >= timeout)
        time_out(host, helper);
    else
        helper_ping(helper, 0);
}

static void ping_all_inner(FleetHost *host)
{
    const Connection *connection = &host->connection;
    if (connection->home_helper != connection->host_helper)
        ping_inner(connection->home_helper, host);
    if (connection->job_helper != connection->home_helper)
        ping_inner(connection->job_helper, host);
    helper_for_each_inner(connection->job_helper, ping_inner, host);
}

static void advance(FleetHost *host, double seconds, bool wants_ping)
{
    Helper *helper = host->connection.host_helper;
    LivenessActions actions =
        liveness_advance(&host->liveness, seconds,
                         (LivenessInput){helper->state == HELPER_DETACHED, helper->unanswered_pings,
                                         host->pending_logins});
    if (actions.ping && !helper->unanswered_pings)
        ping_all_inner(host);
    if (actions.ping || wants_ping)
        heartbeat_ping(host);
    if (actions.is_interrupted && host->state == HOST_UP)
        notify(host, HOST_INTERRUPTED);
    if (actions.give_up)
        time_out(host, helper);
    else if (actions.log_in && host->may_reconnect)
        reconnect_start(host);
}

static void on_helper_change(void *owner)
{
    FleetHost *host = owner;
    const Connection *connection = &host->connection;
    if (host->state != HOST_LOST && (connection->host_helper->state == HELPER_LOST ||
                                     connection->home_helper->state == HELPER_LOST ||
                                     connection->job_helper->state == HELPER_LOST))
        notify(host, HOST_LOST);
    else if (connection->host_helper->state == HELPER_DETACHED)
        advance(host, 0, false);
}

void heartbeat_watch(FleetHost *host)
{
    const Connection *connection = &host->connection;
    Helper *helpers[] = {connection->host_helper, connection->home_helper, connection->job_helper};
    for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++) {
        helpers[i]->on_change = on_helper_change;
        helpers[i]->owner = host;
    }
    connection->host_helper->on_answer = on_answer;
    on_helper_change(host);
}

/* Output that has just stopped may be the first sign of an outage, and so is worth a ping. */
static bool traffic_has_paused(FleetHost *host)
{
    const Wire *wire = &host->connection.host_helper->wire;
    bool is_quiet = wire->last_received == host->received_at_tick;
    host->received_at_tick = wire->last_received;
    return is_quiet && (wire->last_sent != host->sent_at_ping ||
                        wire->last_received - host->received_at_ping > 1);
}

static gboolean tick(void *data)
{
    Fleet *fleet = data;
    double seconds = liveness_tick_seconds(fleet->spec->host_timeout);
    gint64 now = g_get_real_time();
    double gap = (double)(now - fleet->last_tick) / G_USEC_PER_SEC;
    fleet->last_tick = now;
    g_autoptr(GPtrArray) hosts = fleet_hosts(fleet);
    for (unsigned i = 0; i < hosts->len; i++) {
        FleetHost *host = hosts->pdata[i];
        if (host->connection.host_helper->state == HELPER_LOST)
            continue;
        if (gap >= fleet->spec->host_timeout) {
            host->away_seconds = gap;
            heartbeat_ping(host);
        }
        advance(host, seconds, traffic_has_paused(host));
    }
    loss_announce(fleet, hosts);
    return G_SOURCE_CONTINUE;
}

void heartbeat_start(Fleet *fleet)
{
    fleet->last_tick = g_get_real_time();
    fleet->heartbeat =
        g_timeout_add(milliseconds(liveness_tick_seconds(fleet->spec->host_timeout)), tick, fleet);
}

void fleet_ping(Fleet *fleet)
{
    g_autoptr(GPtrArray) hosts = fleet_hosts(fleet);
    for (unsigned i = 0; i < hosts->len; i++) {
        ((FleetHost *)hosts->pdata[i])->owes_answer = true;
        heartbeat_ping(hosts->pdata[i]);
    }
}

/* For each host that can be cut off, the command that runs its helper's applet. */
static GPtrArray *list_commands(const Fleet *fleet, const char *applet)
{
    GPtrArray *commands = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GPtrArray) hosts = fleet_hosts(fleet);
    for (unsigned i = 0; i < hosts->len; i++) {
        const FleetHost *host = hosts->pdata[i];
        char **arguments = WORDS(applet, host->connection.host_helper->job_folder);
        if (host->connection.can_reopen && host->state != HOST_LOST)
            g_ptr_array_add(commands, host->transport->kind->command(host->transport, arguments));
    }
    return commands;
}

void fleet_enable_reconnection(Fleet *fleet)
{
    g_autoptr(GPtrArray) commands = list_commands(fleet, "end");
    Guard *replaced = fleet->guard;
    fleet->guard = guard_run_at_death(commands);
    guard_cancel(replaced);
    g_autoptr(GPtrArray) hosts = fleet_hosts(fleet);
    double slowest_login = 0;
    for (unsigned i = 0; i < hosts->len; i++)
        slowest_login = MAX(slowest_login, ((FleetHost *)hosts->pdata[i])->liveness.login_seconds);
    for (unsigned i = 0; i < hosts->len; i++) {
        FleetHost *host = hosts->pdata[i];
        Helper *helper = host->connection.host_helper;
        /* Ranks that are cut off must get their TERM together, or some would die of losing a peer.
         */
        host->liveness.login_seconds = slowest_login;
        host->liveness.since_ping = 0;
        /* Without the guard, nothing but a closed connection would tell that gpurun was killed. */
        helper->may_detach = host->may_reconnect = host->connection.can_reopen && fleet->guard;
        if (helper->may_detach)
            helper_tell(helper, WIRE_OUTLIVE, milliseconds(fleet->spec->grace));
        heartbeat_ping(host);
    }
}

void fleet_suspend(Fleet *fleet)
{
    g_autoptr(GPtrArray) commands = list_commands(fleet, "renew");
    Guard *renewal = guard_repeat_until_death(commands, fleet->spec->host_timeout / 3);
    signals_suspend();
    guard_cancel(renewal);
    fleet_ping(fleet);
}
