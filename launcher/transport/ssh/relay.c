#include "launcher/transport/ssh/relay.h"

#include "launcher/transport/ssh/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <libssh/callbacks.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    INPUT_SIZE = 32000,  /* fits one packet */
    READS_PER_PASS = 16, /* libssh reads 4 KiB at a time */
};

struct Relay {
    Session *session;
    ssh_event event;
    struct ssh_channel_callbacks_struct callbacks;
    struct ssh_counter_struct network;
    GThread *thread;
    int socket;

    char input[INPUT_SIZE]; /* for the command */
    size_t input_start, input_end;
    bool input_ended;

    bool channel_closed, broken;
    Tail errors;
};

static GMutex errors_lock;

static void add_errors(Relay *relay, const char *bytes, size_t count)
{
    g_mutex_lock(&errors_lock);
    tail_append(&relay->errors, bytes, count);
    g_mutex_unlock(&errors_lock);
}

static void break_off(Relay *relay)
{
    if (!relay->broken && !relay->channel_closed) {
        g_autofree char *line =
            g_strdup_printf("\nthe SSH connection broke: %s\n", ssh_get_error(relay->session->ssh));
        add_errors(relay, line, strlen(line));
    }
    relay->broken = true;
}

/* Data is taken as it comes, because libssh gives none up once the connection has broken. Once the
 * reader has gone, the rest is dropped so that the command can finish. */
static int on_data(ssh_session ssh G_GNUC_UNUSED, ssh_channel channel G_GNUC_UNUSED, void *bytes,
                   uint32_t count, int is_stderr, void *data)
{
    Relay *relay = data;
    if (is_stderr)
        add_errors(relay, bytes, count);
    for (ssize_t done = 0, sent = 0; !is_stderr && sent >= 0 && done < count; done += sent)
        sent = TEMP_FAILURE_RETRY(
            send(relay->socket, (char *)bytes + done, count - done, MSG_NOSIGNAL));
    return (int)count;
}

static void on_close(ssh_session ssh G_GNUC_UNUSED, ssh_channel channel G_GNUC_UNUSED, void *data)
{
    ((Relay *)data)->channel_closed = true;
}

static void serve_network(Relay *relay)
{
    for (int i = 0; i < READS_PER_PASS && !relay->broken; i++) {
        uint64_t before = relay->network.in_bytes;
        if (ssh_event_dopoll(relay->event, 0) == SSH_ERROR ||
            (ssh_get_status(relay->session->ssh) & (SSH_CLOSED | SSH_CLOSED_ERROR)))
            break_off(relay);
        if (relay->network.in_bytes == before)
            return;
    }
}

/* What came before the callbacks were set. */
static void deliver_early_output(Relay *relay, bool is_stderr)
{
    ssh_channel channel = relay->session->channel;
    int waiting = ssh_channel_poll(channel, is_stderr);
    g_autofree char *bytes = g_malloc(MAX(waiting, 0));
    int count = waiting > 0 ? ssh_channel_read_nonblocking(channel, bytes, waiting, is_stderr) : 0;
    if (count > 0)
        on_data(NULL, channel, bytes, count, is_stderr, relay);
}

static bool wants_input(const Relay *relay)
{
    return !relay->input_ended && relay->input_start == relay->input_end;
}

static bool command_listens(const Relay *relay)
{
    return !relay->broken && !relay->channel_closed;
}

static bool fetch_input(Relay *relay)
{
    if (!wants_input(relay))
        return false;
    ssize_t count = recv(relay->socket, relay->input, sizeof relay->input, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    relay->input_start = 0;
    relay->input_end = MAX(count, 0);
    relay->input_ended = count <= 0;
    if (relay->input_ended && command_listens(relay) &&
        ssh_channel_send_eof(relay->session->channel) == SSH_ERROR)
        break_off(relay);
    return true;
}

static bool deliver_input(Relay *relay)
{
    size_t waiting = relay->input_end - relay->input_start;
    size_t room = ssh_channel_window_size(relay->session->channel);
    if (waiting == 0 || room == 0 || !command_listens(relay) ||
        (ssh_get_status(relay->session->ssh) & SSH_WRITE_PENDING))
        return false;
    /* During a rekey this takes nothing. */
    int taken = ssh_channel_write(relay->session->channel, relay->input + relay->input_start,
                                  MIN(waiting, room));
    if (taken == SSH_ERROR)
        break_off(relay);
    relay->input_start += MAX(taken, 0);
    return taken > 0;
}

static void sleep_until_needed(const Relay *relay)
{
    bool unsent = ssh_get_status(relay->session->ssh) & SSH_WRITE_PENDING;
    struct pollfd wanted[] = {{relay->session->socket, POLLIN | (unsent ? POLLOUT : 0)},
                              {wants_input(relay) ? relay->socket : -1, POLLIN}};
    poll(wanted, G_N_ELEMENTS(wanted), -1);
}

static void *run(void *data)
{
    Relay *relay = data;
    deliver_early_output(relay, true);
    deliver_early_output(relay, false);
    while (command_listens(relay)) {
        /* Any libssh call may read or write the network, and so give an earlier step new work. */
        uint64_t traffic = relay->network.in_bytes + relay->network.out_bytes;
        serve_network(relay);
        bool moved = fetch_input(relay);
        moved |= deliver_input(relay);
        moved |= traffic != relay->network.in_bytes + relay->network.out_bytes;
        if (ssh_channel_is_eof(relay->session->channel))
            shutdown(relay->socket, SHUT_WR);
        if (!moved && command_listens(relay))
            sleep_until_needed(relay);
    }
    shutdown(relay->socket, SHUT_RDWR);
    shutdown(relay->session->socket, SHUT_RDWR);
    return NULL;
}

Relay *relay_start(Session *session, int *socket, Failure *failure)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
        failure_set(failure, FAILURE_OTHER, g_strerror(errno));
        session_free(session);
        return NULL;
    }
    *socket = pair[0];
    Relay *relay = g_new0(Relay, 1);
    relay->session = session;
    relay->socket = pair[1];

    /* No call of libssh waits from here on, so none of its timeouts can end the connection. */
    ssh_set_blocking(session->ssh, 0);
    fcntl(session->socket, F_SETFL, O_NONBLOCK);
    ssh_set_counters(session->ssh, &relay->network, NULL);
    relay->callbacks = (struct ssh_channel_callbacks_struct){
        .userdata = relay, .channel_data_function = on_data, .channel_close_function = on_close};
    ssh_callbacks_init(&relay->callbacks);
    ssh_set_channel_callbacks(session->channel, &relay->callbacks);
    relay->channel_closed = ssh_channel_is_closed(session->channel);
    relay->event = ssh_event_new();
    ssh_event_add_session(relay->event, session->ssh);
    relay->thread = g_thread_new("ssh-relay", run, relay);
    return relay;
}

char *relay_errors(Relay *relay)
{
    g_mutex_lock(&errors_lock);
    char *text = g_strdup(relay->errors.text);
    g_mutex_unlock(&errors_lock);
    return text;
}

void relay_free(Relay *relay)
{
    shutdown(relay->session->socket, SHUT_RDWR);
    shutdown(relay->socket, SHUT_RDWR);
    g_thread_join(relay->thread);
    ssh_event_remove_session(relay->event, relay->session->ssh);
    ssh_event_free(relay->event);
    session_free(relay->session);
    close(relay->socket);
    g_free(relay);
}
