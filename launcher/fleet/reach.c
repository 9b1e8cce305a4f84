#include "launcher/fleet/reach.h"

#include "base/printable.h"
#include "base/process.h"
#include "launcher/fleet/bootstrap.h"
#include "launcher/fleet/shipment.h"
#include "launcher/fleet/socket.h"

#include <sys/resource.h>
#include <unistd.h>

static struct rlimit users_limit;

void reach_raise_open_file_limit(void)
{
    getrlimit(RLIMIT_NOFILE, &users_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){users_limit.rlim_max, users_limit.rlim_max});
}

static void prepare_local_helper(void *data)
{
    (void)data;
    setrlimit(RLIMIT_NOFILE, &users_limit);
}

static Stream *start_local_helper(char *role, GError **error)
{
    int far;
    g_autoptr(Stream) stream = socket_stream_pair(&far);
    char *argv[] = {shipment_get(SHIPMENT_NODE, NULL)->path, role, NULL};
    bool started = process_start(argv, NULL, G_SPAWN_DEFAULT, prepare_local_helper, NULL, NULL, far,
                                 far, -1, error);
    close(far);
    return started ? g_steal_pointer(&stream) : NULL;
}

Finding *reach_blame(const Host *host, const char *cause, Login *login, GPtrArray *findings)
{
    g_autofree char *errors = login ? login_errors(login) : g_strdup("");
    g_autofree char *tail = printable_tail(errors, 5);
    Finding *finding =
        findings_add(findings, SEVERITY_ERROR, "host.helper", host->name,
                     "did not start gpurun's helper%s", login ? " after the login" : "");
    finding_explain(finding, "%s\n%s", cause, tail);
    if (login)
        finding_advise(finding,
                       "`%s` must end at once, and no login shell or ForceCommand may block it\n"
                       "if it does, delete ~/.cache/gpurun and /tmp/gpurun-$(id -u) there, and see "
                       "that either disk has room",
                       login_by_hand(login));
    else
        finding_advise(finding, "make room in /tmp, or install gpurun again");
    return finding;
}

void reach_hang_up(Login *login)
{
    if (!login)
        return;
    task_step_aside();
    login_close(login);
    task_step_back();
}

Stream *reach_host(const Connection *connection, char **arguments, Login **login,
                   GPtrArray *findings)
{
    const JobSpec *spec = connection->spec;
    const Host *host = connection->host;
    g_autofree char *command = bootstrap_command(arguments);
    LoginRequest request = {
        .host = host->name,
        .user = host->user,
        .port = connection_ssh_port(connection),
        .key = host->key,
        .ssh_command = spec->ssh_command,
        .timeout = bootstrap_timeout(spec),
        .fanout = spec->ssh_fanout,
        .may_be_local = !host->port && !connection->host_helper,
        .command = command,
    };
    *login = NULL;
    task_step_aside();
    LoginResult result = spec->hosts_given ? login_open(&request, login, findings) : LOGIN_LOCAL;
    task_step_back();
    if (result == LOGIN_FAILED || result == LOGIN_DENIED)
        return NULL;

    g_autoptr(GError) error = NULL;
    Stream *stream = *login ? socket_stream_new(login_take_socket(*login))
                            : start_local_helper(arguments[0], &error);
    if (*login)
        bootstrap_converse(stream, spec, &error);
    if (!error)
        return stream;
    Finding *finding = reach_blame(host, error->message, *login, findings);
    if (g_error_matches(error, BOOTSTRAP_ERROR, BOOTSTRAP_OTHER_CPU))
        finding_advise(finding, "install gpurun " GPURUN_VERSION " on " FINDING_HOST
                                ", built for its CPU from the same source as this one");
    stream_close(stream);
    reach_hang_up(g_steal_pointer(login));
    return NULL;
}
