#include "launcher/job/rendezvous.h"

#include "mpi-glue/store.h"

enum {
    REQUEST_SECONDS = 30,
    SPARE_REQUESTS = 64,
};

struct Rendezvous {
    const Job *job;
    const Member *member;
    unsigned master_port;
    Stream *listener;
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

static bool is_of_the_job(const Job *job, const char *address)
{
    for (unsigned i = 0; i < job->plan->job.host_count; i++) {
        const GArray *interfaces = cluster_member(job->cluster, i)->facts->interfaces;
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
    if (!is_of_the_job(self->job, connection->peer) ||
        g_hash_table_size(self->requests) > 4 * self->job->rank_count + SPARE_REQUESTS) {
        stream_close(connection);
        return;
    }
    Request *request = g_new(Request, 1);
    *request = (Request){self, connection, g_string_new(NULL),
                         g_timeout_add_seconds(REQUEST_SECONDS, on_timeout, request)};
    g_hash_table_add(self->requests, request);
    stream_watch(connection, on_request_news, request);
}

static Stream *start_listening(const Rendezvous *self, const char *address)
{
    PortRange ports = self->job->spec->port_range;
    return helper_listen(self->member->connection.job_helper, address, ports.first, ports.last);
}

static bool wait_listening(const Rendezvous *self, Stream *listener, GPtrArray *findings)
{
    if (!listener || stream_wait_open(listener, deadline_after(self->job->spec->start_timeout)))
        return true;
    g_autofree char *trouble = stream_trouble(listener);
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "job.start", self->member->name,
                                    "did not open a port for the ranks to meet at");
    finding_explain(finding, "%s", trouble);
    if (self->job->spec->port_range.first)
        finding_advise(finding, "widen --port-range");
    return false;
}

static void open_store(Rendezvous *self)
{
    const MpiJob *job = &self->job->plan->job;
    g_autofree const char **names = g_new(const char *, job->host_count);
    for (unsigned i = 0; i < job->host_count; i++)
        names[i] = job->hosts[i].name;
    self->store = store_new(self->job->seats, names);
    self->listener = start_listening(self, self->member->address);
    self->listener->on_accept = on_accept;
    self->listener->owner = self;
}

Rendezvous *rendezvous_open(const Job *job, GPtrArray *findings)
{
    Rendezvous *self = g_new(Rendezvous, 1);
    *self = (Rendezvous){job, job->ranks[0].member,
                         .requests = g_hash_table_new_full(NULL, NULL, free_request, NULL)};
    /* PyTorch will listen on every address. This is closed again before rank 0 starts. */
    g_autoptr(Stream) master = job->spec->no_torch_env ? NULL : start_listening(self, "0.0.0.0");
    if (job->plan->mode.has_store)
        open_store(self);
    if (!wait_listening(self, master, findings) ||
        !wait_listening(self, self->listener, findings)) {
        rendezvous_free(self);
        return NULL;
    }
    self->master_port = master ? master->number : 0;
    return self;
}

void rendezvous_describe(const Rendezvous *rendezvous, RankPlace *place)
{
    place->master_address = place->store_address = rendezvous->member->address;
    place->master_port = rendezvous->master_port;
    place->store_port = rendezvous->listener ? rendezvous->listener->number : 0;
}

void rendezvous_free(Rendezvous *rendezvous)
{
    if (!rendezvous)
        return;
    stream_close(rendezvous->listener);
    g_hash_table_unref(rendezvous->requests);
    g_clear_pointer(&rendezvous->store, store_free);
    g_free(rendezvous);
}
