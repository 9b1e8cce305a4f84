#include "launcher/transport/ssh/pump.h"

#include "launcher/transport/ssh/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <libssh/callbacks.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    INPUT_SIZE = 32000,       /* fits one packet */
    OUTPUT_LIMIT = 64 * 1024, /* beyond it, output stays in libssh, and the window closes */
    READS_PER_PASS = 16,      /* libssh reads 4 KiB at a time */
};

struct Pump {
    Session *session;
    ssh_event event;
    struct ssh_channel_callbacks_struct callbacks;
    struct ssh_counter_struct network;
    GThread *thread;
    int socket;

    char *input; /* for the command */
    size_t input_start, input_end;
    bool input_ended;

    GByteArray *output; /* from the command */
    size_t output_start;
    bool output_ended;

    bool channel_closed, broken;

    GMutex errors_lock;
    Tail errors;
};

static void add_errors(Pump *pump, const char *bytes, size_t count)
{
    g_mutex_lock(&pump->errors_lock);
    tail_append(&pump->errors, bytes, count);
    g_mutex_unlock(&pump->errors_lock);
}

static void break_off(Pump *pump)
{
    if (!pump->broken && !pump->channel_closed) {
        g_autofree char *line =
            g_strdup_printf("\nthe SSH connection broke: %s\n", ssh_get_error(pump->session->ssh));
        add_errors(pump, line, strlen(line));
    }
    pump->broken = true;
}

static void accept_bytes(Pump *pump, const void *bytes, size_t count, bool is_stderr)
{
    if (is_stderr)
        add_errors(pump, bytes, count);
    else
        g_byte_array_append(pump->output, bytes, count);
}

/* Data is taken as it comes, because libssh gives none up once the connection has broken. Taking
 * stderr opens the window too, so it waits with stdout. */
static int on_data(ssh_session ssh G_GNUC_UNUSED, ssh_channel channel G_GNUC_UNUSED, void *bytes,
                   uint32_t count, int is_stderr, void *data)
{
    Pump *pump = data;
    if (pump->output->len >= OUTPUT_LIMIT)
        return 0;
    accept_bytes(pump, bytes, count, is_stderr);
    return (int)count;
}

static void on_close(ssh_session ssh G_GNUC_UNUSED, ssh_channel channel G_GNUC_UNUSED, void *data)
{
    ((Pump *)data)->channel_closed = true;
}

static void serve_network(Pump *pump)
{
    for (int i = 0; i < READS_PER_PASS && !pump->broken; i++) {
        uint64_t before = pump->network.in_bytes;
        if (ssh_event_dopoll(pump->event, 0) == SSH_ERROR ||
            (ssh_get_status(pump->session->ssh) & (SSH_CLOSED | SSH_CLOSED_ERROR)))
            break_off(pump);
        if (pump->network.in_bytes == before)
            return;
    }
}

/* All of it at once: before 0.11 any read opens the window in full, however much is left over.
 * Returns the count, SSH_EOF or SSH_ERROR. */
static int fetch_backlog(Pump *pump, bool is_stderr)
{
    ssh_channel channel = pump->session->channel;
    int waiting = ssh_channel_poll(channel, is_stderr);
    if (waiting <= 0)
        return waiting;
    g_autofree char *bytes = g_malloc(waiting);
    int count = ssh_channel_read_nonblocking(channel, bytes, waiting, is_stderr);
    if (count > 0)
        accept_bytes(pump, bytes, count, is_stderr);
    return count;
}

static bool fetch_output(Pump *pump)
{
    if (pump->output->len > 0 || pump->output_ended)
        return false;
    int errors = pump->broken ? SSH_ERROR : fetch_backlog(pump, true);
    int output = pump->broken ? SSH_ERROR : fetch_backlog(pump, false);
    if (errors == SSH_ERROR || output == SSH_ERROR)
        break_off(pump);
    if (pump->output->len == 0 && (pump->broken || (errors == SSH_EOF && output == SSH_EOF))) {
        pump->output_ended = true;
        shutdown(pump->socket, SHUT_WR);
    }
    return errors > 0 || output > 0;
}

static bool deliver_output(Pump *pump)
{
    size_t waiting = pump->output->len - pump->output_start;
    if (waiting == 0)
        return false;
    ssize_t sent = send(pump->socket, pump->output->data + pump->output_start, waiting,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    /* Once the reader has gone, the rest is dropped so that the command can finish. */
    pump->output_start += sent < 0 ? waiting : (size_t)sent;
    if (pump->output_start == pump->output->len) {
        g_byte_array_unref(pump->output);
        pump->output = g_byte_array_new();
        pump->output_start = 0;
    }
    return true;
}

static bool wants_input(const Pump *pump)
{
    return !pump->input_ended && pump->input_start == pump->input_end;
}

static bool command_listens(const Pump *pump)
{
    return !pump->broken && !pump->channel_closed;
}

static bool fetch_input(Pump *pump)
{
    if (!wants_input(pump))
        return false;
    ssize_t count = recv(pump->socket, pump->input, INPUT_SIZE, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    pump->input_start = 0;
    pump->input_end = MAX(count, 0);
    pump->input_ended = count <= 0;
    if (pump->input_ended && command_listens(pump) &&
        ssh_channel_send_eof(pump->session->channel) == SSH_ERROR)
        break_off(pump);
    return true;
}

static bool deliver_input(Pump *pump)
{
    size_t waiting = pump->input_end - pump->input_start;
    if (waiting == 0)
        return false;
    if (!command_listens(pump)) {
        pump->input_start = pump->input_end;
        return true;
    }
    size_t room = ssh_channel_window_size(pump->session->channel);
    if (room == 0 || (ssh_get_status(pump->session->ssh) & SSH_WRITE_PENDING))
        return false;
    /* During a rekey this takes nothing. */
    int taken = ssh_channel_write(pump->session->channel, pump->input + pump->input_start,
                                  MIN(waiting, room));
    if (taken == SSH_ERROR)
        break_off(pump);
    pump->input_start += MAX(taken, 0);
    return taken > 0 || pump->broken;
}

static void sleep_until_needed(const Pump *pump)
{
    bool unsent = ssh_get_status(pump->session->ssh) & SSH_WRITE_PENDING;
    short events = (wants_input(pump) ? POLLIN : 0) | (pump->output->len > 0 ? POLLOUT : 0);
    struct pollfd wanted[] = {
        {pump->broken ? -1 : pump->session->socket, POLLIN | (unsent ? POLLOUT : 0)},
        {events ? pump->socket : -1, events},
    };
    poll(wanted, G_N_ELEMENTS(wanted), -1);
}

static void *run(void *data)
{
    Pump *pump = data;
    while (command_listens(pump) || !pump->output_ended) {
        /* Any libssh call may read or write the network, and so give an earlier step new work. */
        uint64_t traffic = pump->network.in_bytes + pump->network.out_bytes;
        bool was_broken = pump->broken;
        serve_network(pump);
        bool moved = deliver_output(pump);
        moved |= fetch_input(pump);
        moved |= deliver_input(pump);
        moved |= fetch_output(pump);
        moved |= traffic != pump->network.in_bytes + pump->network.out_bytes;
        bool finished = !command_listens(pump) && pump->output_ended;
        if (!moved && !finished && was_broken == pump->broken)
            sleep_until_needed(pump);
    }
    shutdown(pump->socket, SHUT_RDWR);
    shutdown(pump->session->socket, SHUT_RDWR);
    return NULL;
}

Pump *pump_start(Session *session, int *socket, Fault *fault)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
        fault_set(fault, FAULT_OTHER, g_strerror(errno));
        session_free(session);
        return NULL;
    }
    *socket = pair[0];
    Pump *pump = g_new0(Pump, 1);
    pump->session = session;
    pump->socket = pair[1];
    pump->input = g_malloc(INPUT_SIZE);
    pump->output = g_byte_array_new();
    g_mutex_init(&pump->errors_lock);

    /* No call waits from here on, so no timeout of libssh's applies. */
    ssh_set_blocking(session->ssh, 0);
    fcntl(session->socket, F_SETFL, O_NONBLOCK);
    ssh_set_counters(session->ssh, &pump->network, NULL);
    pump->callbacks = (struct ssh_channel_callbacks_struct){
        .userdata = pump, .channel_data_function = on_data, .channel_close_function = on_close};
    ssh_callbacks_init(&pump->callbacks);
    ssh_set_channel_callbacks(session->channel, &pump->callbacks);
    pump->channel_closed = ssh_channel_is_closed(session->channel);
    pump->event = ssh_event_new();
    ssh_event_add_session(pump->event, session->ssh);
    pump->thread = g_thread_new("ssh-pump", run, pump);
    return pump;
}

char *pump_errors(Pump *pump)
{
    g_mutex_lock(&pump->errors_lock);
    char *text = g_strdup(pump->errors.text);
    g_mutex_unlock(&pump->errors_lock);
    return text;
}

void pump_free(Pump *pump)
{
    shutdown(pump->session->socket, SHUT_RDWR);
    shutdown(pump->socket, SHUT_RDWR);
    g_thread_join(pump->thread);
    ssh_event_remove_session(pump->event, pump->session->ssh);
    ssh_event_free(pump->event);
    session_free(pump->session);
    close(pump->socket);
    g_free(pump->input);
    g_byte_array_unref(pump->output);
    g_mutex_clear(&pump->errors_lock);
    g_free(pump);
}
