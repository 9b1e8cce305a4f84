#include "uplink.h"

#include "sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

struct Lifeline {
    Lifeline *next;
    int connection;
    bool peer_has_uplink;
};

static long long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Descriptors of -1 mean that there is no connection. */
static void use_connection(Uplink *uplink, int input, int output)
{
    descriptor_close(&uplink->input);
    descriptor_close(&uplink->output);
    descriptor_unblock(uplink->input = input);
    descriptor_unblock(uplink->output = output);
    char has_uplink = (char)(input >= 0);
    for (const Lifeline *lifeline = uplink->lifelines; lifeline; lifeline = lifeline->next)
        send(lifeline->connection, &has_uplink, 1, MSG_NOSIGNAL);
}

void uplink_open(Uplink *uplink, int input, int output, int listener)
{
    *uplink = (Uplink){.input = -1, .output = -1, .listener = listener, .last_heard_ms = now_ms()};
    use_connection(uplink, input, output);
}

void uplink_add_lifeline(Uplink *uplink, int connection)
{
    Lifeline *lifeline = must_have(malloc(sizeof *lifeline));
    *lifeline = (Lifeline){uplink->lifelines, connection, connection >= 0};
    uplink->lifelines = lifeline;
}

static void hear_peer(void *owner)
{
    Lifeline *lifeline = owner;
    char has_uplink = 0;
    ssize_t length = read(lifeline->connection, &has_uplink, 1);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length <= 0)
        descriptor_close(&lifeline->connection);
    lifeline->peer_has_uplink = has_uplink != 0;
}

static void accept_launcher(void *owner)
{
    Uplink *uplink = owner;
    char peer[INET_ADDRSTRLEN];
    int connection = socket_accept(uplink->listener, peer);
    if (connection < 0)
        return;
    use_connection(uplink, connection, fcntl(connection, F_DUPFD_CLOEXEC, 0));
    wire_rewind(&uplink->wire);
}

static void read_frames(void *owner)
{
    Uplink *uplink = owner;
    char chunk[2 * WIRE_CHUNK];
    ssize_t length = read(uplink->input, chunk, sizeof chunk);
    if (length > 0) {
        buffer_append(&uplink->wire.incoming, chunk, (size_t)length);
        uplink->last_heard_ms = now_ms();
    } else if (length == 0 || errno != EAGAIN) {
        use_connection(uplink, -1, -1);
    }
}

static void write_frames(void *owner)
{
    Uplink *uplink = owner;
    Wire *wire = &uplink->wire;
    if (uplink->output < 0 || wire->written == wire->outgoing.length)
        return;
    ssize_t length = write(uplink->output, wire->outgoing.bytes + wire->written,
                           wire->outgoing.length - wire->written);
    if (length >= 0)
        wire->written += (size_t)length;
    else if (errno != EAGAIN)
        use_connection(uplink, -1, -1);
}

static long long patience_left_ms(const Uplink *uplink)
{
    return uplink->patience_ms ? uplink->last_heard_ms + uplink->patience_ms - now_ms() : INT_MAX;
}

int uplink_watch(Uplink *uplink, Watchlist *list)
{
    write_frames(uplink);
    if (uplink->wire.written < uplink->wire.outgoing.length)
        watchlist_add(list, uplink->output, POLLOUT, write_frames, uplink);
    watchlist_add(list, uplink->input, POLLIN, read_frames, uplink);
    watchlist_add(list, uplink->listener, POLLIN, accept_launcher, uplink);
    for (Lifeline *lifeline = uplink->lifelines; lifeline; lifeline = lifeline->next)
        watchlist_add(list, lifeline->connection, POLLIN, hear_peer, lifeline);
    long long left = patience_left_ms(uplink);
    return uplink_is_abandoned(uplink) || left < 0 ? 0 : left < INT_MAX ? (int)left : INT_MAX;
}

bool uplink_is_abandoned(const Uplink *uplink)
{
    bool launcher_lives = uplink->input >= 0;
    for (const Lifeline *lifeline = uplink->lifelines; lifeline; lifeline = lifeline->next)
        launcher_lives = launcher_lives || lifeline->peer_has_uplink;
    return !launcher_lives || patience_left_ms(uplink) <= 0;
}

void uplink_close(Uplink *uplink)
{
    while (uplink->lifelines) {
        Lifeline *lifeline = uplink->lifelines;
        uplink->lifelines = lifeline->next;
        descriptor_close(&lifeline->connection);
        free(lifeline);
    }
    descriptor_close(&uplink->listener);
    use_connection(uplink, -1, -1);
    wire_clear(&uplink->wire);
}
