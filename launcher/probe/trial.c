#include "launcher/probe/trial.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    TOKEN_LENGTH = 24, /* the trial's secret, then the probe's index */
    SECRET_LENGTH = 16,
    MAX_ARRIVALS_A_PROBE = 4,
    HEADER_BYTES = 52, /* of IP and TCP, with timestamps */
    MAX_PACKET_BYTES = 16 << 10,
};

typedef struct {
    Trial *trial;
    Member *member;
    char *address;
    unsigned mtu;
    Stream *listener;
    GPtrArray *inbound; /* Path */
} Station;

typedef struct {
    Trial *trial;
    unsigned index;
    Stream *outgoing, *incoming;
    bool is_settled;
    size_t padding; /* sent after the token */
} Path;

typedef struct {
    Station *station;
    Stream *stream;
    Path *path; /* once its token has come */
} Arrival;

struct Trial {
    Station *stations;
    unsigned station_count;
    GArray *probes;
    Path *paths;
    GPtrArray *arrivals;
    char *secret;
    unsigned passed, failed, padded;
    GCond *change;
};

static Probe *probe_of(const Path *path)
{
    return &g_array_index(path->trial->probes, Probe, path->index);
}

static void settle(Path *path, bool passed, int failure)
{
    if (path->is_settled)
        return;
    path->is_settled = true;
    probe_of(path)->passed = passed;
    probe_of(path)->failure = failure;
    *(passed ? &path->trial->passed : &path->trial->failed) += 1;
    if (trial_state(path->trial) != TRIAL_PENDING)
        g_cond_broadcast(path->trial->change);
}

static void on_outgoing(void *owner)
{
    Path *path = owner;
    if (path->outgoing->ended)
        settle(path, false, path->outgoing->failure);
}

static bool is_drained(const Path *path)
{
    return path->incoming->output->len == TOKEN_LENGTH + path->padding;
}

static void see_padding(const Path *path)
{
    if (!path->padding || !is_drained(path) || probe_of(path)->full_size_passes)
        return;
    probe_of(path)->full_size_passes = true;
    if (++path->trial->padded == path->trial->probes->len)
        g_cond_broadcast(path->trial->change);
}

/* An open port proves nothing: another machine may have the same address. */
static void on_arrival(void *owner)
{
    Arrival *arrival = owner;
    Trial *trial = arrival->station->trial;
    const GString *token = arrival->stream->output;
    if (arrival->path) {
        see_padding(arrival->path);
        return;
    }
    if (token->len != TOKEN_LENGTH || !g_str_has_prefix(token->str, trial->secret))
        return;
    unsigned long index = strtoul(token->str + SECRET_LENGTH, NULL, 10);
    if (index >= trial->probes->len ||
        &trial->stations[probe_of(&trial->paths[index])->to] != arrival->station)
        return;
    arrival->path = &trial->paths[index];
    arrival->path->incoming = arrival->stream;
    settle(arrival->path, true, 0);
}

static void accept_arrival(void *owner, Stream *connection)
{
    Station *station = owner;
    Trial *trial = station->trial;
    if (trial->arrivals->len >= MAX_ARRIVALS_A_PROBE * trial->probes->len) {
        stream_close(connection);
        return;
    }
    Arrival *arrival = g_new(Arrival, 1);
    *arrival = (Arrival){station, connection};
    g_ptr_array_add(trial->arrivals, arrival);
    stream_watch(connection, on_arrival, arrival);
}

static void free_arrival(void *data)
{
    stream_close(((Arrival *)data)->stream);
    g_free(data);
}

static Helper *helper_of(const Trial *trial, unsigned host)
{
    return trial->stations[host].member->connection.host_helper;
}

static void on_listener(void *owner)
{
    const Station *station = owner;
    Trial *trial = station->trial;
    for (unsigned i = 0; i < station->inbound->len; i++) {
        Path *path = station->inbound->pdata[i];
        if (station->listener->ended) {
            settle(path, false, station->listener->failure);
        } else if (station->listener->opened && !path->outgoing) {
            path->outgoing = helper_connect(helper_of(trial, probe_of(path)->from),
                                            station->address, station->listener->number);
            g_autofree char *token = g_strdup_printf("%s%08u", trial->secret, path->index);
            stream_write(path->outgoing, token, TOKEN_LENGTH);
            stream_watch(path->outgoing, on_outgoing, path);
            on_outgoing(path);
        }
    }
}

GArray *probes_for_a_launch(unsigned host_count)
{
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(Probe));
    for (unsigned host = 1; host < host_count; host++) {
        Probe three[] = {{host, 0}, {0, host}, {host, host + 1 < host_count ? host + 1 : 1}};
        g_array_append_vals(probes, three, host_count > 2 ? 3 : 2);
    }
    return probes;
}

GArray *probes_at_distances(unsigned host_count, unsigned nearest, unsigned farthest)
{
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(Probe));
    for (unsigned distance = nearest; distance <= farthest && distance < host_count; distance++) {
        for (unsigned host = 0; host < host_count; host++)
            g_array_append_vals(probes, &(Probe){host, (host + distance) % host_count}, 1);
    }
    return probes;
}

Trial *trial_start(const GPtrArray *members, const Candidate *candidate, GArray *probes,
                   GCond *change)
{
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){g_new(Station, members->len),
                     members->len,
                     probes,
                     g_new(Path, probes->len),
                     g_ptr_array_new_with_free_func(free_arrival),
                     g_strdup_printf("%08x%08x", g_random_int(), g_random_int()),
                     .change = change};
    for (unsigned i = 0; i < members->len; i++) {
        const Interface *interface = candidate->interfaces->pdata[i];
        trial->stations[i] = (Station){trial, members->pdata[i], interface_address(interface),
                                       interface->mtu, .inbound = g_ptr_array_new()};
    }
    for (unsigned i = 0; i < probes->len; i++) {
        trial->paths[i] = (Path){trial, i};
        g_ptr_array_add(trial->stations[probe_of(&trial->paths[i])->to].inbound, &trial->paths[i]);
    }
    for (unsigned i = 0; i < members->len; i++) {
        Station *station = &trial->stations[i];
        PortRange ports = station->member->cluster->spec->port_range;
        station->listener =
            helper_listen(helper_of(trial, i), station->address, ports.first, ports.last);
        station->listener->on_accept = accept_arrival;
        stream_watch(station->listener, on_listener, station);
        on_listener(station);
    }
    return trial;
}

void trial_free(Trial *trial)
{
    for (unsigned i = 0; i < trial->probes->len; i++)
        stream_close(trial->paths[i].outgoing);
    for (unsigned i = 0; i < trial->station_count; i++) {
        stream_close(trial->stations[i].listener);
        g_ptr_array_unref(trial->stations[i].inbound);
        g_free(trial->stations[i].address);
    }
    g_ptr_array_unref(trial->arrivals);
    g_array_unref(trial->probes);
    g_free(trial->stations);
    g_free(trial->paths);
    g_free(trial->secret);
    g_free(trial);
}

static unsigned count_settled(const Trial *trial)
{
    return trial->passed + trial->failed;
}

TrialState trial_state(const Trial *trial)
{
    bool is_over = count_settled(trial) == trial->probes->len;
    if (trial->failed > 0)
        return is_over ? TRIAL_FAILED : TRIAL_FAILING;
    return is_over ? TRIAL_PASSED : TRIAL_PENDING;
}

const GArray *trial_probes(const Trial *trial)
{
    return trial->probes;
}

static unsigned count_padded(const Trial *trial)
{
    return trial->padded;
}

/* Many probes take long together, and a slow launcher must not pass for a broken network. */
static void wait_while_growing(Trial *trial, unsigned (*count)(const Trial *), double seconds)
{
    for (unsigned before = G_MAXUINT;
         count(trial) != before && count(trial) < trial->probes->len;) {
        before = count(trial);
        Deadline deadline = deadline_after(seconds);
        while (count(trial) < trial->probes->len && task_wait(trial->change, deadline))
            continue;
    }
}

void trial_wait(Trial *trial, double seconds)
{
    wait_while_growing(trial, count_settled, seconds);
}

/* One segment and no more: a virtual link passes a larger write on whole, whatever its MTU. */
void trial_try_full_size(Trial *trial, double seconds)
{
    static const char zeros[MAX_PACKET_BYTES];
    for (Path *path = trial->paths; path < trial->paths + trial->probes->len; path++) {
        unsigned mtu =
            MIN(trial->stations[probe_of(path)->from].mtu, trial->stations[probe_of(path)->to].mtu);
        path->padding = CLAMP(mtu, HEADER_BYTES + 1, MAX_PACKET_BYTES) - HEADER_BYTES;
        stream_write(path->outgoing, zeros, path->padding);
    }
    wait_while_growing(trial, count_padded, seconds);
}

void trial_report_listeners(const Trial *trial, GPtrArray *findings)
{
    for (const Station *station = trial->stations; station < trial->stations + trial->station_count;
         station++) {
        const Stream *listener = station->listener;
        if (listener->opened && !listener->ended)
            continue;
        g_autofree char *trouble = stream_trouble(listener);
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "net.listen",
                                        station->member->name, "could not open a port for the job");
        finding_explain(finding, "%s", trouble);
        if (listener->failure == EADDRINUSE || listener->failure == EACCES)
            finding_advise(finding, "give --port-range more ports, all above 1023");
    }
}

static unsigned ssh_port_of(const Helper *helper)
{
    const char *connection = g_environ_getenv(helper->environment, "SSH_CONNECTION");
    const char *last_word = connection ? strrchr(connection, ' ') : NULL;
    return last_word ? (unsigned)strtoul(last_word, NULL, 10) : 22;
}

void trial_try_ssh_port(Trial *trial)
{
    g_autoptr(GPtrArray) tries = stream_array_new();
    g_autoptr(GPtrArray) tried = g_ptr_array_new();
    for (unsigned host = 0; host < trial->station_count; host++) {
        const Station *station = &trial->stations[host];
        /* One try a host: sshd counts connections that never log in against their source. */
        for (unsigned i = 0; i < station->inbound->len; i++) {
            Probe *probe = probe_of(station->inbound->pdata[i]);
            if (probe->passed)
                continue;
            g_ptr_array_add(tries, helper_connect(helper_of(trial, probe->from), station->address,
                                                  ssh_port_of(helper_of(trial, host))));
            g_ptr_array_add(tried, probe);
            break;
        }
    }
    Deadline deadline = deadline_after(1);
    for (unsigned i = 0; i < tries->len; i++)
        ((Probe *)tried->pdata[i])->ssh_passes = stream_wait_open(tries->pdata[i], deadline);
}
