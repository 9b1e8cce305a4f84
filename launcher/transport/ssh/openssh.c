#include "launcher/transport/ssh/openssh.h"

#include "base/argv.h"
#include "launcher/transport/ssh/diagnose.h"

#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Another program may know none of OpenSSH's options. */
static bool is_openssh(const LoginRequest *request)
{
    if (!request->ssh_command)
        return true;
    g_autofree char *name = g_path_get_basename(request->ssh_command[0]);
    return g_str_equal(name, "ssh");
}

/* The user's own words come first, since ssh keeps an option's first value. */
static GPtrArray *start_argv(const LoginRequest *request)
{
    GPtrArray *argv = argv_new();
    argv_add_all(argv, request->ssh_command ? request->ssh_command : (char *[]){"ssh", NULL});
    return argv;
}

static char **finish_argv(GPtrArray *argv, const LoginRequest *request, const char *command)
{
    if (request->user)
        argv_add(argv, "-l", request->user, NULL);
    if (request->port) {
        argv_add(argv, "-p", NULL);
        argv_add_printf(argv, "%u", request->port);
    }
    if (request->key)
        argv_add(argv, "-i", request->key, NULL);
    if (is_openssh(request))
        argv_add(argv, "--", NULL);
    argv_add(argv, request->host, command, NULL);
    return argv_finish(argv);
}

char **openssh_argv(const SshConfig *config, bool identities_only, const char *command)
{
    static const char *const options[] = {
        "-T",
        "-oBatchMode=yes",
        "-oControlMaster=no",
        "-oClearAllForwardings=yes",
        "-oForwardAgent=no",
        "-oForwardX11=no",
        "-oRemoteCommand=none",
        "-oPermitLocalCommand=no",
        /* Only at this level does it tell whether the host took the key. */
        "-oLogLevel=VERBOSE",
        /* The launcher decides how long an outage may last. */
        "-oServerAliveInterval=0",
        "-oTCPKeepAlive=no",
    };
    const LoginRequest *request = config->request;
    GPtrArray *argv = start_argv(request);
    if (is_openssh(request)) {
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
            argv_add(argv, options[i], NULL);
        /* Clients before 8.7 know none of these three, and reject them. */
        if (config_value(config, "sessiontype", NULL))
            argv_add(argv, "-oSessionType=default", "-oStdinNull=no",
                     "-oForkAfterAuthentication=no", NULL);
        if (!config->strict)
            argv_add(argv, "-oStrictHostKeyChecking=accept-new", NULL);
        if (identities_only)
            argv_add(argv, "-oIdentitiesOnly=yes", NULL);
    }
    return finish_argv(argv, request, command);
}

/* NULL if there is no ssh to ask, or with a failure. */
static char *dump_config(const LoginRequest *request, Deadline deadline, Failure *failure)
{
    GPtrArray *words = start_argv(request);
    argv_add(words, "-G", "-T", NULL);
    g_auto(GStrv) argv = finish_argv(words, request, NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *errors = NULL;
    g_autofree char *text = child_output(argv, deadline, &errors, &error);
    if (error) {
        /* Any other failure must not pass for a config that asks for nothing. */
        if (error->code != G_SPAWN_ERROR_NOENT && error->code != G_SPAWN_ERROR_ACCES)
            failure_set(failure, FAILURE_OTHER, error->message);
    } else if (!text) {
        failure_set(failure, FAILURE_CONFIG,
                    "`ssh -G` did not finish in time. A `Match exec` or CanonicalizeHostname can "
                    "cause that.");
        failure->denied = false;
    } else if (!strstr(text, "\nhostname ") && !request->ssh_command) {
        failure_set(failure, FAILURE_CONFIG, errors);
    }
    return failure->kind == FAILURE_NONE ? g_steal_pointer(&text) : NULL;
}

SshConfig *openssh_config(const LoginRequest *request, Deadline deadline, Failure *failure)
{
    g_autofree char *text = is_openssh(request) ? dump_config(request, deadline, failure) : NULL;
    /* OpenSSH takes the home folder from the password database. */
    struct passwd entry, *found = NULL;
    char strings[16384];
    getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
    return config_parse(text ? text : "", request, found ? found->pw_dir : g_get_home_dir());
}

char *openssh_agent_keys(const SshConfig *config, Deadline deadline)
{
    g_autofree char *agent = g_strconcat("SSH_AUTH_SOCK=", config->agent, NULL);
    return child_output((char *[]){"env", agent, "ssh-add", "-L", NULL}, deadline, NULL, NULL);
}

Child *openssh_login(const SshConfig *config, bool identities_only, Deadline deadline, int *socket,
                     GPtrArray *findings, Failure *failure)
{
    g_auto(GStrv) argv = openssh_argv(config, identities_only, config->request->command);
    g_autoptr(GError) error = NULL;
    g_autoptr(Child) child = child_start(argv, socket, &error);
    if (!child) {
        failure_set(failure, FAILURE_PROGRAM, error->message);
        return NULL;
    }
    char first;
    bool in_time = deadline_wait_readable(deadline, *socket);
    bool has_printed = in_time && recv(*socket, &first, 1, MSG_PEEK) == 1;
    g_autofree char *errors = child_errors(child);
    Finding *note = diagnose_new_host_key(errors, config);
    if (note)
        findings_take(findings, note);
    if (has_printed || diagnose_logged_in(errors, config))
        return g_steal_pointer(&child);
    close(*socket);
    g_autofree char *last_words = diagnose_strip_notices(errors);
    if (in_time)
        diagnose_failure(errors, config, failure);
    else
        failure_set(failure, FAILURE_TIMEOUT, last_words);
    return NULL;
}
