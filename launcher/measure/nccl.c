/* Measures a pair with gpurun-nccl: an allreduce between one GPU of each host. */
#include "base/argv.h"
#include "base/match.h"
#include "launcher/fleet/remote.h"
#include "launcher/fleet/shipment.h"
#include "launcher/measure/gauge.h"

#include <math.h>

#define SMALL_BYTES 8
#define LARGE_BYTES (128 << 20)
/* The benchmark limits each of its stages, and says which it was; this is in case it cannot. */
#define STAGES 6
#define LAST_WORDS_SECONDS 1

enum {
    COLUMN_BYTES = 0,
    COLUMN_TIME = 5,
    COLUMN_TIME_IN_PLACE = 9,
    COLUMN_COUNT = 13,
};

typedef struct {
    double bytes, seconds;
} Row;

typedef struct {
    Row first, last; /* 0 bytes if there was none */
} Rows;

static Rows read_table(const char *output)
{
    Rows rows = {0};
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) cells = g_regex_split_simple(" +", g_strstrip(*line), G_REGEX_RAW, 0);
        guint64 bytes;
        if (g_strv_length(cells) != COLUMN_COUNT ||
            !g_ascii_string_to_unsigned(cells[COLUMN_BYTES], 10, SMALL_BYTES, LARGE_BYTES, &bytes,
                                        NULL))
            continue;
        double microseconds = fmin(g_ascii_strtod(cells[COLUMN_TIME], NULL),
                                   g_ascii_strtod(cells[COLUMN_TIME_IN_PLACE], NULL));
        if (!isfinite(microseconds) || microseconds < 0)
            continue;
        /* The table's finest step. */
        rows.last = (Row){(double)bytes, MAX(microseconds, 0.01) / 1e6};
        if (rows.first.bytes == 0)
            rows.first = rows.last;
    }
    return rows;
}

static char **command_of(const Party *party, double factor, unsigned iterations)
{
    const JobSpec *spec = party->member->cluster->spec;
    GPtrArray *argv = argv_new();
    argv_add(argv, party->benchmark, "-b", G_STRINGIFY(SMALL_BYTES), NULL);
    argv_add_printf(argv, "--maxbytes=%.0f", party->max_bytes);
    argv_add_printf(argv, "--stepfactor=%.0f", MAX(factor, 2));
    argv_add_printf(argv, "--iters=%u", iterations);
    argv_add_printf(argv, "--timeout=%.0f", ceil(spec->start_timeout));
    const GPtrArray *options = spec->benchmark_options;
    for (unsigned i = 0; i < options->len; i += 2) {
        if (g_str_equal(options->pdata[i], "--nccl"))
            argv_add(argv, options->pdata[i], options->pdata[i + 1], NULL);
    }
    return argv_finish(argv);
}

static Stream *start_rank(const Party *party, char **argv, RankPlace place)
{
    const Member *member = party->member;
    place.seat = (Seat){.host = place.rank, .local_size = 1};
    place.host_count = place.rank_count;
    place.interfaces = member->interfaces;
    place.gpus = member->connection.host->gpus;
    place.attempt = 1;
    g_auto(GStrv) environment = variables_place_rank(g_strdupv(member->facts->environment), &place,
                                                     &member->cluster->forwarding);
    return remote_collect(member->connection.job_helper,
                          &(Spawn){argv, environment, member->facts->workdir});
}

static Deadline benchmark_deadline(const Party *party)
{
    return deadline_after(STAGES * party->member->cluster->spec->start_timeout);
}

/* Without the host's name, so that hosts with the same trouble share one finding. */
static void restate_trouble(Finding *finding)
{
    g_autofree char *fix = text_match(finding->detail, "^ +fix: (.+)$");
    g_auto(GStrv) parts =
        g_regex_split_simple("^" SHIPMENT_NCCL ": \\S+ \\(rank 0\\): |\\n +fix: .+",
                             finding->detail, G_REGEX_MULTILINE, 0);
    g_autofree char *detail = g_strjoinv("", parts);
    bool lacks_gpu = strstr(detail, "no host has a GPU") || strstr(detail, "no GPU for --nccl");
    finding_explain(finding, "%s", lacks_gpu ? "NCCL finds no GPU there." : detail);
    if (lacks_gpu)
        finding_advise(finding, "look at nvidia-smi on " FINDING_HOST
                                ", or leave out --nccl-pairs to measure TCP");
    else if (fix)
        finding_advise(finding, "%s", fix);
}

void gauge_nccl_prepare(Party *party)
{
    Member *member = party->member;
    Survey survey = {&member->connection, .findings = member->findings};
    party->benchmark = facts_place_shipment(&survey, SHIPMENT_NCCL);
    party->host->is_gone = !party->benchmark;
    if (party->benchmark) {
        member->stage = "trying NCCL alone";
        party->max_bytes = LARGE_BYTES;
        g_auto(GStrv) argv = command_of(party, SMALL_BYTES, 1);
        /* With a port, the place replaces any that the environment has. A lone rank opens none. */
        g_autoptr(Stream) alone =
            start_rank(party, argv, (RankPlace){.rank_count = 1, .master_port = 1});
        stream_wait_end(alone, benchmark_deadline(party));
        party->max_bytes = read_table(alone->output->str).last.bytes;
        if (stream_status(alone) != 0 || party->max_bytes == 0)
            restate_trouble(gauge_lose(party, alone));
    }
    member->stage = NULL;
}

/* 0 if the host has dropped out. The port is closed again, for the benchmark to take. */
static unsigned find_port(Party *party)
{
    Member *member = party->member;
    const JobSpec *spec = member->cluster->spec;
    member->stage = "opening a port";
    g_autoptr(Stream) listener = helper_listen(member->connection.job_helper, "0.0.0.0",
                                               spec->port_range.first, spec->port_range.last);
    if (stream_wait_open(listener, deadline_after(spec->start_timeout)))
        return listener->number;
    gauge_lose(party, listener);
    return 0;
}

static void wake(void *change)
{
    g_cond_broadcast(change);
}

static bool has_failed(const Stream *rank)
{
    return rank->ended && stream_status(rank) != 0;
}

/* Once one rank has failed, the other may wait for it in vain. Returns whether one has. */
static bool wait_for_ranks(Stream **ranks, Deadline deadline)
{
    GCond change;
    g_cond_init(&change);
    for (unsigned i = 0; i < 2; i++)
        stream_watch(ranks[i], wake, &change);
    while (!(ranks[0]->ended && ranks[1]->ended) && !has_failed(ranks[0]) &&
           !has_failed(ranks[1]) && task_wait(&change, deadline))
        continue;
    for (unsigned i = 0; i < 2; i++) {
        stream_watch(ranks[i], NULL, NULL);
        stream_wait_end(ranks[i], deadline_after(LAST_WORDS_SECONDS));
    }
    g_cond_clear(&change);
    return has_failed(ranks[0]) || has_failed(ranks[1]);
}

static void record(Meeting *meeting, Stream **ranks)
{
    Rows rows = read_table(ranks[0]->output->str);
    bool is_whole = stream_status(ranks[0]) == 0 && stream_status(ranks[1]) == 0 &&
                    rows.last.bytes == meeting->parties[0]->max_bytes;
    g_autoptr(GString) trouble = g_string_new(NULL);
    for (unsigned i = 0; i < 2; i++) {
        g_autofree char *words = has_failed(ranks[i]) ? stream_trouble(ranks[i]) : NULL;
        if (words)
            g_string_append_printf(trouble, "%s%s", trouble->len ? "\n" : "", words);
    }
    /* Between two ranks, the bus bandwidth is the size over the time, in each direction. */
    for (unsigned i = 0; i < 2; i++) {
        Party *from = meeting->parties[i], *to = meeting->parties[1 - i];
        if (is_whole)
            link_table_record(meeting->table, from->host, to->host,
                              8 * rows.last.bytes / rows.last.seconds, rows.first.seconds);
        else
            gauge_record_failure(meeting, from, to,
                                 trouble->len ? trouble->str : "the benchmark left out a size");
    }
}

void gauge_nccl(Meeting *meeting)
{
    enum {
        ITERATIONS = 10
    };
    Party **parties = meeting->parties;
    unsigned port = find_port(parties[0]);
    if (!port)
        return;
    Stream *ranks[2];
    for (unsigned i = 0; i < 2; i++) {
        parties[i]->member->stage = "running the allreduce";
        g_auto(GStrv) argv =
            command_of(parties[i], parties[i]->max_bytes / SMALL_BYTES, ITERATIONS);
        ranks[i] = start_rank(
            parties[i], argv,
            (RankPlace){i, 2, .master_address = parties[0]->member->address, .master_port = port});
    }
    bool one_failed = wait_for_ranks(ranks, benchmark_deadline(parties[0]));
    for (unsigned i = 0; i < 2; i++) {
        if (ranks[i]->failure || (!ranks[i]->ended && !one_failed))
            gauge_lose(parties[i], ranks[i]);
    }
    if (!parties[0]->host->is_gone && !parties[1]->host->is_gone)
        record(meeting, ranks);
    for (unsigned i = 0; i < 2; i++)
        stream_close(ranks[i]);
}
