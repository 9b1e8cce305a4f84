#include "launcher/fleet/tunnel.h"

#include "launcher/fleet/helper.h"
#include "launcher/fleet/socket.h"

struct Tunnel {
    Stream *local, *remote; /* both NULL once either has ended */
};

static void pass_on(Stream *from, Stream *to)
{
    stream_write(to, from->output->str, from->output->len);
    stream_consume(from, from->output, from->output->len);
}

static void collapse(Tunnel *tunnel)
{
    stream_close(g_steal_pointer(&tunnel->local));
    stream_close(g_steal_pointer(&tunnel->remote));
}

static void relay(void *owner)
{
    Tunnel *tunnel = owner;
    pass_on(tunnel->local, tunnel->remote);
    pass_on(tunnel->remote, tunnel->local);
    if (tunnel->local->ended || tunnel->remote->ended)
        collapse(tunnel);
}

Tunnel *tunnel_new(Stream *remote, int *socket)
{
    Tunnel *tunnel = g_new(Tunnel, 1);
    *tunnel = (Tunnel){socket_stream_pair(socket), remote};
    helper_widen(remote, HELPER_CARRIER_WINDOW);
    stream_watch(tunnel->local, relay, tunnel);
    stream_watch(remote, relay, tunnel);
    relay(tunnel);
    return tunnel;
}

void tunnel_free(Tunnel *tunnel)
{
    if (tunnel)
        collapse(tunnel);
    g_free(tunnel);
}
