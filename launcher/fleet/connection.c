#include "launcher/fleet/connection.h"

#include "launcher/fleet/remote.h"
#include "launcher/fleet/shipment.h"

Helper *connection_start(Connection *connection, Stream *stream, double timeout)
{
    Helper *helper = helper_new(stream);
    if (helper_wait_ready(helper, deadline_after(timeout)))
        connection->host_helper = connection->home_helper = connection->job_helper = helper;
    return helper;
}

const Helper *connection_home(const Connection *connection)
{
    return connection->home_helper;
}

bool connection_has_installed_helper(const Connection *connection)
{
    return connection->venue != VENUE_THIS_MACHINE &&
           !g_str_has_suffix(connection->job_helper->program,
                             shipment_get(SHIPMENT_NODE, NULL)->remote_name);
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

Finding *connection_report_stuck(const Connection *connection, const Stream *command,
                                 const char *predicate, GPtrArray *findings)
{
    *connection->is_stuck = true;
    g_autofree char *trouble = stream_trouble(command);
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "host.stuck", connection->host->name,
                                    "%s", predicate);
    finding_explain(finding, "%s", trouble);
    return finding;
}

bool connection_wait(const Connection *connection, Stream *command, const char *stage,
                     Deadline deadline, GPtrArray *findings)
{
    *connection->stage = stage;
    if (stream_wait_end(command, deadline))
        return true;
    g_autofree char *predicate = g_strconcat("gave no answer while gpurun was ", stage, NULL);
    Finding *finding = connection_report_stuck(connection, command, predicate, findings);
    if (!command->ended)
        finding_advise(finding, "look on " FINDING_HOST " for a dead mount or a hung driver: "
                                "`ps -eo stat,wchan,cmd | grep ^D` and `dmesg` show them");
    return false;
}
