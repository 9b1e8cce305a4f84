#include "launcher/fleet/heartbeat.h"

#include "base/signals.h"
#include "launcher/fleet/reconnect.h"

/* Silence is counted in pings, not in seconds, so that time when gpurun was stopped is left out. */
enum {
    PINGS_A_TIMEOUT = 10,
    SENDING_MICROSECONDS = 100 * 1000,
};

static unsigned interval_ms(const Cluster *cluster)
{
    return (unsigned)CLAMP(cluster->spec->host_timeout * 1000 / PINGS_A_TIMEOUT, 10, G_MAXINT);
}

static void ping(Member *member, Helper *helper, unsigned long patience_ms)
{
    if (!helper || helper->state == HELPER_STARTING || helper->state == HELPER_LOST)
        return;
    if (helper->unanswered_pings++ < PINGS_A_TIMEOUT) {
        helper_tell(helper, WIRE_PING, patience_ms);
        return;
    }
    member->fell_silent = true;
    helper_lose(helper);
}

static gboolean beat(void *data)
{
    const Cluster *cluster = data;
    for (unsigned i = 0; i < cluster->members->len; i++) {
        Member *member = cluster_member(cluster, i);
        Connection *connection = &member->connection;
        if (!connection->host_helper)
            continue;
        /* The inner nodes need no patience of their own: they end with the host's. */
        ping(member, connection->host_helper, connection->patience_ms);
        ping(member, connection->container_helper, 0);
        if (connection->sshd)
            ping(member, connection->job_helper, 0);
        for (unsigned j = 0; j < member->rank_helpers->len; j++)
            ping(member, member->rank_helpers->pdata[j], 0);
        reconnect_if_due(connection);
    }
    return G_SOURCE_CONTINUE;
}

static void send_patience(Cluster *cluster, bool be_patient)
{
    /* An outage may begin just before one ping and end just after another. */
    unsigned long patience_ms = (PINGS_A_TIMEOUT + 2UL) * interval_ms(cluster);
    for (unsigned i = 0; i < cluster->members->len; i++) {
        Connection *connection = &cluster_member(cluster, i)->connection;
        connection->patience_ms = be_patient ? 0 : patience_ms;
        if (connection->host_helper)
            helper_tell(connection->host_helper, WIRE_PING, connection->patience_ms);
    }
}

void heartbeat_start(Cluster *cluster)
{
    send_patience(cluster, false);
    cluster->heartbeat = g_timeout_add(interval_ms(cluster), beat, cluster);
}

void heartbeat_suspend(Cluster *cluster)
{
    send_patience(cluster, true);
    /* The SSH threads need a moment to send that, and they stop when we do. */
    g_usleep(SENDING_MICROSECONDS);
    signals_suspend();
    send_patience(cluster, false);
}

void heartbeat_stop(Cluster *cluster)
{
    g_clear_handle_id(&cluster->heartbeat, g_source_remove);
}
