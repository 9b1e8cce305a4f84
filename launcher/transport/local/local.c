#include "launcher/transport/local/local.h"

#include "base/process.h"
#include "launcher/fleet/bootstrap.h"
#include "launcher/fleet/shipment.h"
#include "launcher/fleet/socket.h"

#include <sys/resource.h>
#include <unistd.h>

static struct rlimit users_limit;

void local_raise_open_file_limit(void)
{
    getrlimit(RLIMIT_NOFILE, &users_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){users_limit.rlim_max, users_limit.rlim_max});
}

static void prepare_helper(void *data)
{
    (void)data;
    setrlimit(RLIMIT_NOFILE, &users_limit);
}

Helper *local_acquire(Connection *connection, char *role, GPtrArray *findings)
{
    int far;
    Stream *stream = socket_stream_pair(&far);
    char *argv[] = {shipment_get(SHIPMENT_NODE, NULL)->path, role, NULL};
    g_autoptr(GError) error = NULL;
    process_start(argv, NULL, G_SPAWN_DEFAULT, prepare_helper, NULL, NULL, far, far, -1, &error);
    close(far);
    Helper *helper = connection_start(connection, stream, bootstrap_timeout(connection->spec));
    connection->venue = VENUE_THIS_MACHINE;
    connection->route = "this machine";
    if (connection->host_helper)
        return helper;
    helper_free(helper);
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "host.helper", connection->host->name,
                                    "did not start gpurun's helper");
    finding_explain(finding, "%s", error ? error->message : "the helper did not answer");
    finding_advise(finding, "make room in /tmp, or install gpurun again");
    return NULL;
}
