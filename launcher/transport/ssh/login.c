#include "launcher/transport/ssh/login.h"

#include "launcher/transport/ssh/complaint.h"
#include "launcher/transport/ssh/dial.h"
#include "launcher/transport/ssh/direct.h"
#include "launcher/transport/ssh/external.h"
#include "launcher/transport/ssh/gate.h"
#include "launcher/transport/ssh/local.h"
#include "launcher/transport/ssh/pump.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* By default, an sshd starts to drop connections when 10 have not yet logged in. */
enum {
    PROXY_FANOUT = 8
};
#define ALL_LOGINS ""

struct Login {
    Pump *pump; /* one of these two */
    Child *child;
    int socket;
    char *method;
    char *by_hand;
    char **ssh_argv;
};

typedef struct {
    const LoginRequest *request;
    GPtrArray *findings;
    Deadline deadline;
    SshConfig *config;
    Keyring *keyring;
    struct addrinfo *addresses;
    Fault name_fault; /* counts only if libssh is to connect */
    Fault fault;
} Attempt;

static Login *login_new(Pump *pump, Child *child, int socket, char *method)
{
    Login *login = g_new(Login, 1);
    *login = (Login){pump, child, socket, method};
    return login;
}

static Login *login_from_session(Session *session, Fault *fault)
{
    int socket = -1;
    Pump *pump = session ? pump_start(session, &socket, fault) : NULL;
    return pump ? login_new(pump, NULL, socket, g_strdup("libssh")) : NULL;
}

static const char *proxy_of(const SshConfig *config)
{
    return config->jump ? config->jump : config->proxy_command;
}

static const struct addrinfo *addresses_of(Attempt *attempt)
{
    if (!attempt->addresses && attempt->name_fault.kind == FAULT_NONE)
        attempt->addresses = resolve(attempt->config, attempt->deadline, &attempt->name_fault);
    return attempt->addresses;
}

/* A port in the config means a tunnel or a container; horovodrun's -p means nothing of the kind. */
static unsigned configured_port(const Attempt *attempt)
{
    if (!attempt->request->port)
        return attempt->config->port;
    LoginRequest without_port = *attempt->request;
    without_port.port = 0;
    g_auto(Fault) ignored = {FAULT_NONE};
    g_autoptr(SshConfig) config = external_config(&without_port, attempt->deadline, &ignored);
    return config->port;
}

static bool leads_back_here(Attempt *attempt)
{
    const SshConfig *config = attempt->config;
    return attempt->request->may_be_local && !proxy_of(config) &&
           g_str_equal(config->user, g_get_user_name()) &&
           (local_name(config->hostname) || local_address(addresses_of(attempt))) &&
           configured_port(attempt) == 22;
}

static bool is_about_keys(FaultKind kind)
{
    return kind == FAULT_KEYS_REJECTED || kind == FAULT_TOO_MANY_KEYS;
}

static Login *run_program(Attempt *attempt, const char *reason, bool named_key_only, Fault *fault)
{
    const LoginRequest *request = attempt->request;
    g_auto(GStrv) argv = external_argv(request, attempt->config, named_key_only);
    g_autofree char *errors = NULL;
    int socket = -1;
    Child *child =
        external_login(argv, attempt->config, attempt->deadline, &socket, &errors, fault);
    Finding *note = complaint_new_host_key(errors, request->host, attempt->config);
    if (note)
        findings_take(attempt->findings, note);
    return child ? login_new(NULL, child, socket, g_strdup_printf("%s (%s)", argv[0], reason))
                 : NULL;
}

static Login *log_in_with_program(Attempt *attempt, const char *reason)
{
    const char *proxy = proxy_of(attempt->config);
    /* Chains that start with the same jump host share its limit. */
    g_autofree char *gate = proxy ? g_strndup(proxy, strcspn(proxy, ",")) : NULL;
    if (gate) {
        gate_enter(gate, PROXY_FANOUT);
        attempt->deadline = deadline_after(attempt->request->timeout);
    }
    /* ssh offers all that the agent holds before the key of -i, unless told otherwise. */
    bool key_first =
        attempt->request->key && attempt->config->agent && !attempt->config->identities_only;
    Login *login = run_program(attempt, reason, key_first, &attempt->fault);
    if (!login && key_first && is_about_keys(attempt->fault.kind)) {
        g_auto(Fault) ignored = {FAULT_NONE};
        login = run_program(attempt, reason, false, &ignored);
    }
    if (gate)
        gate_leave(gate);
    return login;
}

/* NULL if libssh can do it. */
static const char *reason_for_program(const Attempt *attempt, const KnownHost *known)
{
    const SshConfig *config = attempt->config;
    const Keyring *keyring = attempt->keyring;
    if (attempt->request->ssh_command)
        return "--ssh-command";
    if (config->beyond_libssh)
        return config->beyond_libssh;
    if (config->control_path && g_file_test(config->control_path, G_FILE_TEST_EXISTS))
        return "ControlMaster";
    if (known->has_markers)
        return "a certificate authority or a revoked key in known_hosts";
    if (keyring->has_certificate)
        return "a user certificate";
    /* libssh can try all of an agent's keys, but cannot pick one. */
    const char *key = attempt->request->key;
    bool named_key_is_shut =
        key && (g_strcmp0(key, keyring->locked) == 0 || g_strcmp0(key, keyring->unusable) == 0);
    bool only_shut_keys = config->identities_only && keyring->keys->len == 0;
    return config->agent && (named_key_is_shut || only_shut_keys) ? "one key of the agent" : NULL;
}

/* A fault with the host key is never among these. */
static const char *reason_to_retry(FaultKind kind)
{
    if (is_about_keys(kind) || kind == FAULT_PASSWORD_ONLY || kind == FAULT_SECOND_FACTOR ||
        kind == FAULT_OTHER)
        return "libssh could not log in";
    return kind == FAULT_HANDSHAKE ? "libssh's handshake failed" : NULL;
}

static bool is_about_host_key(FaultKind kind)
{
    return kind == FAULT_HOST_KEY_CHANGED || kind == FAULT_HOST_KEY_REVOKED ||
           kind == FAULT_HOST_KEY_UNKNOWN;
}

static Login *retry_with_program(Attempt *attempt, const char *reason)
{
    g_auto(Fault) second = {FAULT_NONE};
    Login *login = run_program(attempt, reason, false, &second);
    /* libssh's account is the more exact, unless ssh came further. */
    bool came_further = attempt->fault.kind == FAULT_HANDSHAKE &&
                        (is_about_host_key(second.kind) || is_about_keys(second.kind) ||
                         second.kind == FAULT_PASSWORD_ONLY);
    if (came_further) {
        Fault first = attempt->fault;
        attempt->fault = second;
        second = first;
    }
    return login;
}

static Login *log_in_with_libssh(Attempt *attempt, const KnownHost *known)
{
    Fault *fault = &attempt->fault;
    if (!addresses_of(attempt)) {
        fault_set(fault, FAULT_NAME, attempt->name_fault.detail);
        return NULL;
    }
    int socket = dial(attempt->addresses, attempt->deadline, fault);
    if (socket < 0)
        return NULL;
    const DirectLogin direct = {attempt->request, attempt->config, known, attempt->keyring,
                                attempt->findings};
    Login *login =
        login_from_session(direct_login(&direct, socket, attempt->deadline, fault), fault);
    const char *reason = login ? NULL : reason_to_retry(fault->kind);
    return reason ? retry_with_program(attempt, reason) : login;
}

static Login *log_in(Attempt *attempt)
{
    const char *key = attempt->request->key;
    bool is_folder = key && g_file_test(key, G_FILE_TEST_IS_DIR);
    if (is_folder || (key && access(key, R_OK) != 0)) {
        fault_set(&attempt->fault, FAULT_KEY_FILE, g_strerror(is_folder ? EISDIR : errno));
        return NULL;
    }
    attempt->keyring = keyring_load(attempt->config);
    g_autoptr(KnownHost) known = known_host_find(attempt->config);
    const char *reason = reason_for_program(attempt, known);
    return reason ? log_in_with_program(attempt, reason) : log_in_with_libssh(attempt, known);
}

static void report_failure(Attempt *attempt)
{
    if (attempt->fault.kind == FAULT_KEYS_REJECTED)
        keyring_ask_agent(attempt->keyring, attempt->config, attempt->deadline);
    findings_take(attempt->findings, fault_finding(&attempt->fault, attempt->request,
                                                   attempt->config, attempt->keyring));
}

LoginResult login_open(const LoginRequest *request, Login **login, GPtrArray *findings)
{
    gate_enter(ALL_LOGINS, request->fanout);
    Attempt attempt = {request, findings, deadline_after(request->timeout)};
    attempt.config = external_config(request, attempt.deadline, &attempt.fault);
    /* Even with a broken ssh config, a job can run on this machine. */
    bool is_local = leads_back_here(&attempt);
    *login = is_local || attempt.fault.kind != FAULT_NONE ? NULL : log_in(&attempt);
    if (!is_local && !*login)
        report_failure(&attempt);
    if (*login) {
        LoginRequest bare = *request;
        bare.command = NULL;
        (*login)->ssh_argv = external_argv(&bare, attempt.config, false);
        (*login)->by_hand = fault_ssh_by_hand(request, attempt.config);
    }
    gate_leave(ALL_LOGINS);
    LoginResult failure = fault_is_denial(&attempt.fault) ? LOGIN_DENIED : LOGIN_FAILED;

    g_clear_pointer(&attempt.keyring, keyring_free);
    g_clear_pointer(&attempt.addresses, freeaddrinfo);
    config_free(attempt.config);
    fault_clear(&attempt.name_fault);
    fault_clear(&attempt.fault);
    return is_local ? LOGIN_LOCAL : *login ? LOGIN_OPEN : failure;
}

Login *login_open_pinned(int socket, const char *user, const JobKey *host_key,
                         const JobKey *user_key, const char *command, double timeout,
                         GError **error)
{
    g_auto(Fault) fault = {FAULT_NONE};
    Session *session = direct_login_pinned(socket, user, host_key, user_key, command,
                                           deadline_after(timeout), &fault);
    Login *login = login_from_session(session, &fault);
    if (!login)
        g_set_error_literal(error, g_quark_from_static_string("login"), (int)fault.kind,
                            fault.detail);
    return login;
}

int login_take_socket(Login *login)
{
    int socket = login->socket;
    login->socket = -1;
    return socket;
}

char *login_errors(Login *login)
{
    if (login->pump)
        return pump_errors(login->pump);
    g_autofree char *errors = child_errors(login->child);
    return complaint_without_notices(errors);
}

const char *login_method(const Login *login)
{
    return login->method;
}

char **login_ssh_argv(const Login *login)
{
    return login->ssh_argv;
}

const char *login_by_hand(const Login *login)
{
    return login->by_hand;
}

void login_close(Login *login)
{
    if (!login)
        return;
    g_clear_pointer(&login->pump, pump_free);
    g_clear_pointer(&login->child, child_free);
    if (login->socket >= 0)
        close(login->socket);
    g_free(login->method);
    g_strfreev(login->ssh_argv);
    g_free(login->by_hand);
    g_free(login);
}
