#include "launcher/fleet/reconnect.h"

#include "launcher/fleet/reach.h"
#include "launcher/fleet/remote.h"
#include "launcher/view/console.h"

struct Reconnection {
    Connection *connection; /* NULL once abandoned, which may happen at any wait */
};

/* After an outage, TCP may wait two minutes before it tries an old connection again. */
static bool is_due(const Connection *connection)
{
    const Helper *helper = connection->host_helper;
    return helper->state == HELPER_DETACHED ||
           (helper->state == HELPER_READY && helper->may_detach && helper->unanswered_pings > 2);
}

static bool is_needed(const Reconnection *self)
{
    return self->connection && is_due(self->connection);
}

/* The login worked, so a connection that ends unanswered means that the node is gone. */
static void attach(Reconnection *self, Stream *stream)
{
    Helper *helper = self->connection->host_helper;
    const char *name = self->connection->host->name;
    unsigned unanswered = ++helper->unanswered_pings;
    /* The old connection stays open until the node has the new one, lest it give up between. */
    g_autoptr(Stream) replaced = helper_attach(helper, stream);
    helper_tell(helper, WIRE_PING, self->connection->patience_ms);
    while (self->connection && helper->state == HELPER_READY &&
           helper->unanswered_pings >= unanswered)
        task_sleep(0.01);
    if (!self->connection)
        return;
    if (helper->unanswered_pings >= unanswered)
        helper_lose(helper);
    else
        console_say("the SSH connection to %s broke and was made again; the job goes on", name);
}

static void try_once(Reconnection *self)
{
    g_autoptr(GPtrArray) findings = findings_new();
    g_autofree char *folder = g_strdup(self->connection->host_helper->job_folder);
    Login *login = NULL;
    Stream *stream = reach_host(self->connection, WORDS("attach", folder), &login, findings);
    if (stream && is_needed(self)) {
        Login *broken = self->connection->login;
        self->connection->login = login;
        attach(self, stream);
        reach_hang_up(broken);
        return;
    }
    stream_close(stream);
    reach_hang_up(login);
    if (is_needed(self))
        task_sleep(1);
}

static void reconnect(void *data)
{
    g_autofree Reconnection *self = data;
    while (is_needed(self))
        try_once(self);
    if (self->connection)
        self->connection->reconnection = NULL;
}

void reconnect_if_due(Connection *connection)
{
    if (connection->reconnection || !is_due(connection))
        return;
    connection->reconnection = g_new(Reconnection, 1);
    connection->reconnection->connection = connection;
    task_start(reconnect, connection->reconnection);
}

void reconnect_abandon(Connection *connection)
{
    if (connection->reconnection)
        connection->reconnection->connection = NULL;
    connection->reconnection = NULL;
}
