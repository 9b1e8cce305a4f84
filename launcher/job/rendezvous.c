#include "launcher/job/rendezvous.h"

#include "mpi-glue/store.h"

enum {
    REQUEST_SECONDS = 30,
    SPARE_REQUESTS = 64,
};

struct Rendezvous {
    Launch *launch;
    const LaunchHost *host;
    unsigned master_port;
    Stream *master, *listener;
    bool has_posted;
    char *trouble;
    Store *store;
    GHashTable *requests;
};

typedef struct {
    Rendezvous *rendezvous;
    Stream *connection;
    GString *text; /* NULL once it has been answered */
    guint timer;
} Request;

static void free_request(void *data)
{
    Request *request = data;
    g_clear_handle_id(&request->timer, g_source_remove);
    stream_close(request->connection);
    if (request->text)
        g_string_free(request->text, TRUE);
    g_free(request);
}

static gboolean on_timeout(void *data)
{
    Request *request = data;
    request->timer = 0;
    g_hash_table_remove(request->rendezvous->requests, request);
    return G_SOURCE_REMOVE;
}

static void answer_if_whole(Request *request)
{
    GString *reply =
        store_answer(request->rendezvous->store, request->text->str, request->text->len);
    if (!reply)
        return;
    stream_write(request->connection, reply->str, reply->len);
    helper_tell_about(request->connection, WIRE_END_INPUT, 0);
    g_string_free(reply, TRUE);
    g_string_free(g_steal_pointer(&request->text), TRUE);
}

static void on_request_news(void *owner)
{
    Request *request = owner;
    Stream *connection = request->connection;
    if (request->text && connection->output->len > 0) {
        g_string_append_len(request->text, connection->output->str,
                            (gssize)connection->output->len);
        answer_if_whole(request);
    }
    stream_consume(connection, connection->output, connection->output->len);
    if (connection->ended)
        g_hash_table_remove(request->rendezvous->requests, request);
}

static bool is_of_the_job(const Launch *launch, const char *address)
{
    for (unsigned i = 0; i < launch->host_count; i++) {
        const GArray *interfaces = launch->hosts[i].facts->interfaces;
        for (unsigned j = 0; j < interfaces->len; j++) {
            g_autofree char *own = interface_address(&g_array_index(interfaces, Interface, j));
            if (g_str_equal(own, address))
                return true;
        }
    }
    return false;
}

static void on_accept(void *owner, Stream *connection)
{
    Rendezvous *self = owner;
    if (!is_of_the_job(self->launch, connection->peer) ||
        g_hash_table_size(self->requests) > 4 * self->launch->rank_count + SPARE_REQUESTS) {
        stream_close(connection);
        return;
    }
    Request *request = g_new(Request, 1);
    *request = (Request){self, connection, g_string_new(NULL),
                         g_timeout_add_seconds(REQUEST_SECONDS, on_timeout, request)};
    g_hash_table_add(self->requests, request);
    stream_watch(connection, on_request_news, request);
}

static void on_port_news(void *owner)
{
    Rendezvous *self = owner;
    const Stream *ports[] = {self->master, self->listener}, *failed = NULL;
    bool is_pending = false;
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
        if (ports[i] && ports[i]->ended)
            failed = ports[i];
        is_pending = is_pending || (ports[i] && !ports[i]->opened);
    }
    if (self->has_posted || (is_pending && !failed))
        return;
    self->has_posted = true;
    self->trouble = failed ? stream_trouble(failed) : NULL;
    EventKind kind = !failed                          ? EVENT_PORTS_OPENED
                     : failed->failure == STREAM_LOST ? EVENT_HELPER_LOST
                                                      : EVENT_PORTS_REFUSED;
    launch_post(self->launch, (Event){kind, self->host->id});
    /* PyTorch will listen on it, so it is closed again before rank 0 starts. */
    self->master_port = self->master ? self->master->number : 0;
    stream_close(g_steal_pointer(&self->master));
}

static Stream *start_listening(Rendezvous *self, const char *address)
{
    PortRange ports = self->launch->spec->port_range;
    Stream *listener =
        helper_listen(self->host->connection->job_helper, address, ports.first, ports.last);
    stream_watch(listener, on_port_news, self);
    return listener;
}

static void open_store(Rendezvous *self)
{
    const MpiJob *job = &self->launch->plan->job;
    g_autofree const char **names = g_new(const char *, job->host_count);
    for (unsigned i = 0; i < job->host_count; i++)
        names[i] = job->hosts[i].name;
    self->store = store_new(self->launch->placements, names);
    self->listener = start_listening(self, self->host->address);
    self->listener->on_accept = on_accept;
}

Rendezvous *rendezvous_open(Launch *launch)
{
    Rendezvous *self = g_new(Rendezvous, 1);
    *self = (Rendezvous){launch, launch->ranks[0].host,
                         .requests = g_hash_table_new_full(NULL, NULL, free_request, NULL)};
    if (!launch->spec->no_torch_env)
        self->master = start_listening(self, "0.0.0.0");
    if (launch->plan->mode.has_store)
        open_store(self);
    on_port_news(self);
    return self;
}

const char *rendezvous_trouble(const Rendezvous *rendezvous)
{
    return rendezvous->trouble;
}

void rendezvous_describe(const Rendezvous *rendezvous, RankPlace *place)
{
    place->master_address = place->store_address = rendezvous->host->address;
    place->master_port = rendezvous->master_port;
    place->store_port = rendezvous->listener ? rendezvous->listener->number : 0;
}

void rendezvous_free(Rendezvous *rendezvous)
{
    if (!rendezvous)
        return;
    stream_close(rendezvous->master);
    stream_close(rendezvous->listener);
    g_free(rendezvous->trouble);
    g_hash_table_unref(rendezvous->requests);
    g_clear_pointer(&rendezvous->store, store_free);
    g_free(rendezvous);
}
