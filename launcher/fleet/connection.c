#include "launcher/fleet/connection.h"

#include "base/argv.h"
#include "launcher/fleet/bootstrap.h"
#include "launcher/fleet/reach.h"
#include "launcher/fleet/reconnect.h"
#include "launcher/fleet/remote.h"
#include "launcher/fleet/shipment.h"
#include "launcher/transport/container/sshd.h"
#include "mpi-glue/cuda.h"

unsigned connection_ssh_port(const Connection *connection)
{
    const JobSpec *spec = connection->spec;
    if (connection->host->port)
        return connection->host->port;
    return spec->host_ssh_port || connection->host->container ? spec->host_ssh_port
                                                              : spec->ssh_port;
}

bool connection_open(Connection *connection, GPtrArray *findings)
{
    Stream *stream = reach_host(connection, WORDS(connection->host->image ? "outside" : "host"),
                                &connection->login, findings);
    if (!stream)
        return false;
    Helper *helper = helper_new(stream);
    if (!helper_wait_ready(helper, deadline_after(bootstrap_timeout(connection->spec)))) {
        reach_blame(connection->host, "the helper did not answer", connection->login, findings);
        helper_free(helper);
        return false;
    }
    helper_tell(helper, WIRE_PING, connection->patience_ms);
    connection->host_helper = connection->job_helper = helper;
    connection->venue = connection->login ? VENUE_HOST : VENUE_THIS_MACHINE;
    return true;
}

const Helper *connection_home(const Connection *connection)
{
    return connection->container_helper ? connection->container_helper : connection->host_helper;
}

bool connection_has_installed_helper(const Connection *connection)
{
    return connection->venue != VENUE_THIS_MACHINE &&
           !g_str_has_suffix(connection->job_helper->program,
                             shipment_get(SHIPMENT_NODE, NULL)->remote_name);
}

bool connection_wants_gpus(const Connection *connection, const char *visible)
{
    return connection->spec->uses_gpus &&
           (connection->host->gpus || !cuda_hides_every_gpu(visible));
}

const char *connection_user(const Connection *connection)
{
    const char *user = g_environ_getenv(connection->host_helper->environment, "USER");
    return user ? user : g_get_user_name();
}

Stream *connection_run(const Connection *connection, char **argv)
{
    return remote_run(connection->host_helper, argv, connection->host_helper->environment);
}

Stream *connection_ask(const Connection *connection, char **argv)
{
    Stream *answer = connection_run(connection, argv);
    stream_wait_end(answer, deadline_after(connection->spec->start_timeout));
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

static void on_host_helper_change(void *owner)
{
    reconnect_if_due(owner);
}

void connection_keep_up(Connection *connection)
{
    Helper *helper = connection->host_helper;
    helper->may_detach = connection->login != NULL;
    helper->on_change = on_host_helper_change;
    helper->owner = connection;
}

/* A node sweeps up before its connection ends. */
static bool quit(Helper *helper, Deadline deadline)
{
    if (!helper)
        return true;
    if (helper->state != HELPER_READY)
        return helper->state == HELPER_LOST;
    helper_tell(helper, WIRE_QUIT, 0);
    while (helper->state == HELPER_READY && task_wait(&helper->change, deadline))
        continue;
    return helper->state == HELPER_LOST;
}

bool connection_close(Connection *connection, Deadline deadline)
{
    reconnect_abandon(connection);
    bool answered = true;
    if (connection->host_helper) {
        connection->host_helper->may_detach = false;
        /* The container's node goes first: the host's could only kill the engine's client. */
        answered = connection->host_helper->state != HELPER_DETACHED &&
                   quit(connection->container_helper, deadline);
        answered = quit(connection->host_helper, deadline) && answered;
    }
    stream_close(g_steal_pointer(&connection->container_process));
    stream_close(g_steal_pointer(&connection->enrolment));
    image_free(g_steal_pointer(&connection->image));
    sshd_free(g_steal_pointer(&connection->sshd));
    helper_free(g_steal_pointer(&connection->container_helper));
    helper_free(g_steal_pointer(&connection->host_helper));
    connection->job_helper = NULL;
    reach_hang_up(g_steal_pointer(&connection->login));
    return answered;
}
