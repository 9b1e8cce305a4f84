#include "launcher/transport/ssh/session.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

static void set_timeout(Session *session, long seconds, long microseconds)
{
    ssh_options_set(session->ssh, SSH_OPTIONS_TIMEOUT, &seconds);
    ssh_options_set(session->ssh, SSH_OPTIONS_TIMEOUT_USEC, &microseconds);
}

static void leave_timing_to_watchdog(Session *session)
{
    set_timeout(session, deadline_milliseconds(session->deadline) / 1000 + 2, 0);
}

Session *session_new(int socket, const char *user, Deadline deadline)
{
    Session *session = g_new(Session, 1);
    *session = (Session){ssh_new(), NULL, socket, deadline, watchdog_start(deadline, socket)};
    if (!session->ssh)
        g_error("out of memory");
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* libssh needs a host name but has no use for it, and rejects one with an underscore. */
    ssh_options_set(session->ssh, SSH_OPTIONS_HOST, "host");
    ssh_options_set(session->ssh, SSH_OPTIONS_USER, user);
    ssh_options_set(session->ssh, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false});
    ssh_options_set(session->ssh, SSH_OPTIONS_SSH_DIR, "/dev/null");
    ssh_options_set(session->ssh, SSH_OPTIONS_KNOWNHOSTS, "/dev/null");
    ssh_options_set(session->ssh, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
    leave_timing_to_watchdog(session);
    return session;
}

bool session_handshake(Session *session, Fault *fault)
{
    socket_t copy = fcntl(session->socket, F_DUPFD_CLOEXEC, 3);
    if (copy < 0)
        return fault_set(fault, FAULT_OTHER, g_strerror(errno));
    ssh_options_set(session->ssh, SSH_OPTIONS_FD, &copy);
    if (ssh_connect(session->ssh) != SSH_OK)
        return fault_set(fault, FAULT_HANDSHAKE, ssh_get_error(session->ssh));
    return true;
}

/* If sshd hangs up instead of answering, libssh sits out its whole timeout. So it waits in short
 * turns. */
int session_offer(Session *session, Offer offer, ssh_key key)
{
    enum {
        TURN_MICROSECONDS = 100 * 1000
    };
    set_timeout(session, 0, TURN_MICROSECONDS);
    int answer = SSH_AUTH_AGAIN;
    while (answer == SSH_AUTH_AGAIN && ssh_is_connected(session->ssh)) {
        answer = offer == OFFER_KEY     ? ssh_userauth_publickey(session->ssh, NULL, key)
                 : offer == OFFER_AGENT ? ssh_userauth_agent(session->ssh, NULL)
                                        : ssh_userauth_none(session->ssh, NULL);
    }
    leave_timing_to_watchdog(session);
    return answer == SSH_AUTH_AGAIN ? SSH_AUTH_ERROR : answer;
}

/* Until a command runs, sshd leaves Nagle's algorithm on, and its reply waits behind its list of
 * host keys for our delayed ACK: 40 ms, half of the login. Sending undoes TCP_QUICKACK, so it has
 * to be set between the request and the reply. */
static bool open_channel(Session *session)
{
    ssh_set_blocking(session->ssh, 0);
    int status = ssh_channel_open_session(session->channel);
    ssh_set_blocking(session->ssh, 1);
    if (status != SSH_AGAIN)
        return status == SSH_OK;
    ssh_blocking_flush(session->ssh, deadline_milliseconds(session->deadline));
    setsockopt(session->socket, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    return ssh_channel_open_session(session->channel) == SSH_OK;
}

bool session_execute(Session *session, const char *command, Fault *fault)
{
    session->channel = ssh_channel_new(session->ssh);
    if (!session->channel || !open_channel(session) ||
        ssh_channel_request_exec(session->channel, command) != SSH_OK)
        return fault_set(fault, FAULT_SESSION, ssh_get_error(session->ssh));
    return true;
}

bool session_end_login(Session *session)
{
    return !watchdog_stop(g_steal_pointer(&session->watchdog));
}

void session_free(Session *session)
{
    if (session->watchdog)
        session_end_login(session);
    /* This frees the channel and closes libssh's socket. ssh_disconnect() would do the latter in
     * some versions only. */
    ssh_free(session->ssh);
    close(session->socket);
    g_free(session);
}

char *public_key_text(ssh_key key)
{
    char *base64 = NULL;
    const char *type = ssh_key_type_to_char(ssh_key_type(key));
    if (!type || ssh_pki_export_pubkey_base64(key, &base64) != SSH_OK)
        return NULL;
    char *text = g_strconcat(type, " ", base64, NULL);
    ssh_string_free_char(base64);
    return text;
}

char *session_host_key(const Session *session)
{
    ssh_key key = NULL;
    if (ssh_get_server_publickey(session->ssh, &key) != SSH_OK)
        return NULL;
    char *text = public_key_text(key);
    ssh_key_free(key);
    return text;
}
