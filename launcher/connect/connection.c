#include "launcher/connect/connection.h"

#include "launcher/connect/bootstrap.h"
#include "launcher/connect/reach.h"
#include "launcher/connect/reconnect.h"
#include "launcher/connect/sshd.h"
#include "launcher/link/remote.h"
#include "launcher/link/shipment.h"
#include "mpi-glue/argv.h"
#include "mpi-glue/cuda.h"

unsigned connection_ssh_port(const Connection *connection)
{
    const Settings *settings = connection->settings;
    if (connection->host->port)
        return connection->host->port;
    return settings->host_ssh_port || connection->host->container ? settings->host_ssh_port
                                                                  : settings->ssh_port;
}

bool connection_open(Connection *connection, GPtrArray *findings)
{
    Stream *stream = reach_host(connection, WORDS(connection->host->image ? "outside" : "host"),
                                &connection->login, findings);
    if (!stream)
        return false;
    Node *node = node_new(stream);
    if (!node_wait_ready(node, deadline_after(bootstrap_timeout(connection->settings)))) {
        reach_blame(connection->host, "the helper did not answer", connection->login, findings);
        node_free(node);
        return false;
    }
    node_tell(node, WIRE_PING, connection->patience_ms);
    connection->host_node = connection->job_node = node;
    connection->venue = connection->login ? VENUE_HOST : VENUE_THIS_MACHINE;
    return true;
}

const Node *connection_home(const Connection *connection)
{
    return connection->container_node ? connection->container_node : connection->host_node;
}

bool connection_has_installed_helper(const Connection *connection)
{
    return connection->venue != VENUE_THIS_MACHINE &&
           !g_str_has_suffix(connection->job_node->program,
                             shipment_get(SHIPMENT_NODE, NULL)->remote_name);
}

bool connection_wants_gpus(const Connection *connection, const char *visible)
{
    const Settings *settings = connection->settings;
    if (settings->subcommand == SUBCOMMAND_LINKS && !settings->nccl_pairs)
        return false;
    if (settings->subcommand == SUBCOMMAND_BENCH && any_word_matches(settings->command, "--cpu"))
        return false;
    return connection->host->gpus || !cuda_hides_every_gpu(visible);
}

const char *connection_user(const Connection *connection)
{
    const char *user = g_environ_getenv(connection->host_node->environment, "USER");
    return user ? user : g_get_user_name();
}

Stream *connection_run(const Connection *connection, char **argv)
{
    return remote_run(connection->host_node, argv, connection->host_node->environment);
}

Stream *connection_ask(const Connection *connection, char **argv)
{
    Stream *answer = connection_run(connection, argv);
    stream_wait_end(answer, deadline_after(connection->settings->start_timeout));
    return answer;
}

bool connection_wait(const Connection *connection, Stream *look, const char *stage,
                     Deadline deadline, GPtrArray *findings)
{
    *connection->stage = stage;
    if (stream_wait_end(look, deadline))
        return true;
    g_autofree char *trouble = stream_trouble(look);
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "host.stuck", connection->host->name,
                                    "gave no answer while gpurun was %s", stage);
    finding_explain(finding, "%s", trouble);
    if (!look->ended)
        finding_advise(finding, "look on " FINDING_HOST " for a dead mount or a hung driver: "
                                "`ps -eo stat,wchan,cmd | grep ^D` and `dmesg` show them");
    return false;
}

static void on_host_node_change(void *owner)
{
    reconnect_if_due(owner);
}

void connection_keep_up(Connection *connection)
{
    Node *node = connection->host_node;
    node->may_detach = connection->login != NULL;
    node->on_change = on_host_node_change;
    node->owner = connection;
}

/* A node sweeps up before its connection ends. */
static bool quit(Node *node, Deadline deadline)
{
    if (!node)
        return true;
    if (node->state != NODE_READY)
        return node->state == NODE_LOST;
    node_tell(node, WIRE_QUIT, 0);
    while (node->state == NODE_READY && task_wait(&node->change, deadline))
        continue;
    return node->state == NODE_LOST;
}

bool connection_close(Connection *connection, Deadline deadline)
{
    reconnect_abandon(connection);
    bool answered = true;
    if (connection->host_node) {
        connection->host_node->may_detach = false;
        /* The container's node goes first: the host's could only kill the engine's client. */
        answered = connection->host_node->state != NODE_DETACHED &&
                   quit(connection->container_node, deadline);
        answered = quit(connection->host_node, deadline) && answered;
    }
    stream_close(g_steal_pointer(&connection->container_process));
    stream_close(g_steal_pointer(&connection->enrolment));
    image_free(g_steal_pointer(&connection->image));
    sshd_free(g_steal_pointer(&connection->sshd));
    node_free(g_steal_pointer(&connection->container_node));
    node_free(g_steal_pointer(&connection->host_node));
    connection->job_node = NULL;
    reach_hang_up(g_steal_pointer(&connection->login));
    return answered;
}
