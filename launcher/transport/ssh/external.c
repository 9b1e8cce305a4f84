#include "launcher/transport/ssh/external.h"

#include "base/argv.h"
#include "launcher/transport/ssh/complaint.h"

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

char **external_argv(const LoginRequest *request, const SshConfig *config, bool named_key_only)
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
    GPtrArray *argv = start_argv(request);
    if (is_openssh(request)) {
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
            argv_add(argv, options[i], NULL);
        for (unsigned i = 0; i < config->overrides->len; i++)
            argv_add(argv, config->overrides->pdata[i], NULL);
        if (!config->strict)
            argv_add(argv, "-oStrictHostKeyChecking=accept-new", NULL);
        if (named_key_only)
            argv_add(argv, "-oIdentitiesOnly=yes", NULL);
    }
    return finish_argv(argv, request, request->command);
}

static bool read_to_end(int socket, Deadline deadline, GString *text)
{
    enum {
        LONGEST = 1024 * 1024
    };
    char bytes[8192];
    while (text->len < LONGEST && deadline_wait_readable(deadline, socket)) {
        ssize_t count = read(socket, bytes, sizeof bytes);
        if (count <= 0)
            return true;
        g_string_append_len(text, bytes, count);
    }
    return false;
}

static void dump_config(const LoginRequest *request, Deadline deadline, GString *text, Fault *fault)
{
    GPtrArray *words = start_argv(request);
    argv_add(words, "-G", "-T", NULL);
    g_auto(GStrv) argv = finish_argv(words, request, NULL);
    int socket = -1;
    g_autoptr(GError) error = NULL;
    g_autoptr(Child) child = child_start(argv, &socket, &error);
    if (!child) {
        /* Any other failure must not pass for a config that asks for nothing. */
        if (error->code != G_SPAWN_ERROR_NOENT && error->code != G_SPAWN_ERROR_ACCES)
            fault_set(fault, FAULT_OTHER, error->message);
        return;
    }
    shutdown(socket, SHUT_WR);
    if (!read_to_end(socket, deadline, text)) {
        fault_set(fault, FAULT_CONFIG,
                  "`ssh -G` did not finish in time. A `Match exec` or CanonicalizeHostname can "
                  "cause that.");
    } else if (!strstr(text->str, "\nhostname ") && !request->ssh_command) {
        g_autofree char *errors = child_errors(child);
        fault_set(fault, FAULT_CONFIG, errors);
    }
    close(socket);
}

SshConfig *external_config(const LoginRequest *request, Deadline deadline, Fault *fault)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (is_openssh(request))
        dump_config(request, deadline, text, fault);
    g_autofree char *home = config_home();
    return config_parse(fault->kind == FAULT_NONE ? text->str : "", request, home);
}

Child *external_login(char **argv, const SshConfig *config, Deadline deadline, int *socket,
                      char **errors, Fault *fault)
{
    g_autoptr(GError) error = NULL;
    int stream = -1;
    g_autoptr(Child) child = child_start(argv, &stream, &error);
    if (!child) {
        *errors = g_strdup("");
        fault_set(fault, FAULT_PROGRAM, error->message);
        return NULL;
    }
    char first;
    bool in_time = deadline_wait_readable(deadline, stream);
    bool has_printed = in_time && recv(stream, &first, 1, MSG_PEEK) == 1;
    *errors = child_errors(child);
    if (has_printed || complaint_shows_login(*errors, config)) {
        *socket = stream;
        return g_steal_pointer(&child);
    }
    close(stream);
    if (in_time) {
        complaint_diagnose(*errors, config, fault);
    } else {
        g_autofree char *last_words = complaint_without_notices(*errors);
        fault_set(fault, FAULT_TIMEOUT, last_words);
    }
    return NULL;
}
