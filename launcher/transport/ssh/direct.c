#include "launcher/transport/ssh/direct.h"

#include "launcher/transport/ssh/agent.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_HOST_KEY_ALGORITHMS \
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512," \
    "rsa-sha2-256"

/* libssh keeps from each list what it knows. */
static bool choose_algorithms(Session *session, const DirectLogin *login, Fault *fault)
{
    const SshConfig *config = login->config;
    g_autofree char *host_keys =
        known_host_prefer(login->known, config->host_key_algorithms ? config->host_key_algorithms
                                                                    : DEFAULT_HOST_KEY_ALGORITHMS);
    const struct {
        enum ssh_options_e option;
        const char *names;
    } lists[] = {
        {SSH_OPTIONS_HOSTKEYS, host_keys},
        {SSH_OPTIONS_KEY_EXCHANGE, config->key_exchanges},
        {SSH_OPTIONS_CIPHERS_C_S, config->ciphers},
        {SSH_OPTIONS_CIPHERS_S_C, config->ciphers},
        {SSH_OPTIONS_HMAC_C_S, config->macs},
        {SSH_OPTIONS_HMAC_S_C, config->macs},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (lists[i].names && ssh_options_set(session->ssh, lists[i].option, lists[i].names) < 0)
            return fault_set(fault, FAULT_HANDSHAKE, ssh_get_error(session->ssh));
    }
    return true;
}

static bool check_host_key(Session *session, const DirectLogin *login, Fault *fault)
{
    const SshConfig *config = login->config;
    g_autofree char *key = session_host_key(session);
    if (!key)
        return fault_set(fault, FAULT_HANDSHAKE, "The host key is of an unknown type.");
    const char *file = NULL;
    HostKeyVerdict verdict = known_host_judge(login->known, key, &file);
    if (verdict == HOST_KEY_CHANGED) {
        fault_set(fault, FAULT_HOST_KEY_CHANGED, file);
        fault->known_name = g_strdup(login->known->name);
        return false;
    }
    if (verdict == HOST_KEY_NEW && config->strict)
        return fault_set(fault, FAULT_HOST_KEY_UNKNOWN, NULL);
    if (verdict == HOST_KEY_NEW && config->record_in) {
        int problem = known_host_record(config, key);
        findings_take(login->findings, new_host_key_finding(login->request->host, config->record_in,
                                                            problem ? g_strerror(problem) : NULL));
    }
    return true;
}

static int try_agent(Session *session, const char *path, Fault *fault)
{
    int agent = agent_connect(path, session->deadline);
    if (agent < 0)
        return SSH_AUTH_DENIED;
    int answer = SSH_AUTH_DENIED;
    int copy = fcntl(agent, F_DUPFD_CLOEXEC, 3);
    if (copy >= 0 && ssh_set_agent_socket(session->ssh, copy) == SSH_OK) {
        Watchdog *watchdog = watchdog_start(session->deadline, agent);
        answer = session_offer(session, OFFER_AGENT, NULL);
        if (watchdog_stop(watchdog) && answer != SSH_AUTH_SUCCESS)
            fault_set(fault, FAULT_STALLED, "The time ran out while your SSH agent was in use.");
    }
    close(agent);
    return answer;
}

static bool takes_keys(const Session *session)
{
    /* The list is empty until the server has refused something. */
    int methods = ssh_userauth_list(session->ssh, NULL);
    return methods == 0 || (methods & SSH_AUTH_METHOD_PUBLICKEY);
}

/* Files go first, so that a full agent cannot use up the server's MaxAuthTries. */
static bool authenticate(Session *session, const DirectLogin *login, Fault *fault)
{
    const GPtrArray *keys = login->keyring->keys;
    int answer = SSH_AUTH_DENIED;
    for (unsigned i = 0; i < keys->len && answer == SSH_AUTH_DENIED && takes_keys(session); i++)
        answer = session_offer(session, OFFER_KEY, keys->pdata[i]);
    if (answer == SSH_AUTH_DENIED && takes_keys(session) && !login->config->identities_only)
        answer = try_agent(session, login->config->agent, fault);
    if (fault->kind != FAULT_NONE)
        return false;
    if (answer == SSH_AUTH_DENIED && ssh_userauth_list(session->ssh, NULL) == 0)
        answer = session_offer(session, OFFER_NOTHING, NULL);

    if (answer == SSH_AUTH_SUCCESS)
        return true;
    if (answer == SSH_AUTH_PARTIAL)
        return fault_set(fault, FAULT_SECOND_FACTOR, NULL);
    const char *complaint = ssh_get_error(session->ssh);
    if (strstr(complaint, "Too many authentication failures"))
        return fault_set(fault, FAULT_TOO_MANY_KEYS, NULL);
    if (answer != SSH_AUTH_DENIED)
        return fault_set(fault, FAULT_OTHER, complaint);
    return fault_set(fault, takes_keys(session) ? FAULT_KEYS_REJECTED : FAULT_PASSWORD_ONLY, NULL);
}

static Session *finish(Session *session, Fault *fault)
{
    bool in_time = session_end_login(session);
    if (!in_time && fault->kind == FAULT_HANDSHAKE)
        fault_set(fault, FAULT_STALLED, "The port is open, but no sshd completed the handshake.");
    else if (!in_time && (fault->kind == FAULT_SESSION || fault->kind == FAULT_NONE))
        fault_set(fault, FAULT_STALLED, "The key was accepted, but no session started.");
    else if (!in_time && fault->kind == FAULT_OTHER)
        fault_set(fault, FAULT_STALLED,
                  "sshd stalled over the key, as it does when a home folder or LDAP hangs.");
    if (fault->kind == FAULT_NONE)
        return session;
    session_free(session);
    return NULL;
}

Session *direct_login(const DirectLogin *login, int socket, Deadline deadline, Fault *fault)
{
    Session *session = session_new(socket, login->config->user, deadline);
    if (choose_algorithms(session, login, fault) && session_handshake(session, fault) &&
        check_host_key(session, login, fault) && authenticate(session, login, fault))
        session_execute(session, login->request->command, fault);
    return finish(session, fault);
}

static bool check_pinned_key(Session *session, const JobKey *expected, Fault *fault)
{
    g_autofree char *key = session_host_key(session);
    return g_strcmp0(key, expected->public_line) == 0 ||
           fault_set(fault, FAULT_HOST_KEY_CHANGED, "the sshd on that port is not this job's");
}

static bool authenticate_pinned(Session *session, const JobKey *user_key, Fault *fault)
{
    ssh_key key = NULL;
    ssh_pki_import_privkey_base64(user_key->private_text, NULL, NULL, NULL, &key);
    int answer = key ? session_offer(session, OFFER_KEY, key) : SSH_AUTH_ERROR;
    ssh_key_free(key);
    if (answer == SSH_AUTH_ERROR)
        return fault_set(fault, FAULT_OTHER, ssh_get_error(session->ssh));
    return answer == SSH_AUTH_SUCCESS ||
           fault_set(fault, FAULT_KEYS_REJECTED, "sshd rejected this job's key");
}

Session *direct_login_pinned(int socket, const char *user, const JobKey *host_key,
                             const JobKey *user_key, const char *command, Deadline deadline,
                             Fault *fault)
{
    Session *session = session_new(socket, user, deadline);
    if (session_handshake(session, fault) && check_pinned_key(session, host_key, fault) &&
        authenticate_pinned(session, user_key, fault))
        session_execute(session, command, fault);
    return finish(session, fault);
}
