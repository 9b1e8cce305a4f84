#include "launcher/measure/reading.h"

#include "base/printable.h"
#include "launcher/measure/chart.h"
#include "launcher/measure/problems.h"
#include "launcher/view/console.h"
#include "mpi-glue/allreduce/record.h"

#include <string.h>

enum {
    MAX_LINE_BYTES = 512 << 10,
    MAX_KEPT_BYTES = 16 << 20,
};

struct Reading {
    Listener listener;
    const GPtrArray *offered; /* Host */
    GPtrArray *hosts;         /* each process's; empty until one has spoken */
    GString **unfinished;     /* each process's last line */
    unsigned process_count;
    size_t kept_bytes;
    json_t *bench;
    GPtrArray *findings;
};

static bool wants_unicode(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *locale = g_getenv(variables[i]);
        if (locale && *locale)
            return g_regex_match_simple("utf-?8", locale, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    }
    return false;
}

static void show_chart(const Reading *self)
{
    g_autofree char *chart =
        sink_is_terminal(sink_stderr()) ? chart_draw(self->bench, wants_unicode()) : NULL;
    if (chart)
        console_print(sink_stderr(), "%s", chart);
}

static void show_progress(const char *text)
{
    g_autofree char *clean = printable(text, "");
    g_autofree char *line = g_strconcat("gpurun: ", g_strdelimit(clean, "\n", ' '), NULL);
    console_progress(line);
}

/* Readers of the report count on these members. */
static bool is_size(json_t *size)
{
    return json_unpack_ex(size, NULL, JSON_VALIDATE_ONLY, "{sI ss ss sF sF sF}", "bytes", "type",
                          "op", "seconds", "algbw_bytes_per_second", "busbw_bytes_per_second") == 0;
}

static void keep_results(Reading *self, json_t *record)
{
    json_t *size = json_object_get(record, "size"), *run = json_object_get(record, "run");
    if (is_size(size))
        json_array_append(json_object_get(self->bench, "sizes"), size);
    json_object_del(run, "sizes");
    json_object_update(self->bench, run);
}

static void take_record(Reading *self, unsigned process, const char *text)
{
    json_t *record = json_loads(text, 0, NULL);
    const char *progress =
        json_string_value(json_object_get(json_object_get(record, "progress"), "text"));
    if (progress) {
        show_progress(progress);
    } else if (json_object_get(record, "swept")) {
        show_chart(self);
    } else if (json_object_get(record, "problem")) {
        problems_add(self->findings, json_object_get(record, "problem"), self->hosts);
    } else if (process == 0) {
        self->kept_bytes += strlen(text);
        if (self->kept_bytes <= MAX_KEPT_BYTES)
            keep_results(self, record);
    }
    json_decref(record);
}

static void take_line(Reading *self, unsigned process, GString *line)
{
    g_autofree char *clean = printable(line->str, "");
    g_string_truncate(line, 0);
    if (g_str_has_prefix(clean, RECORD_MARK)) {
        take_record(self, process, clean + strlen(RECORD_MARK));
        return;
    }
    /* What a library prints must not pass for a row. */
    bool is_table = process == 0 && g_regex_match_simple("^(#| *\\d+ +\\d+ )", clean, 0, 0);
    console_print(is_table ? self->listener.sink : sink_stderr(), "%s\n", clean);
}

static void hear(void *owner, const Rank *rank, const char *bytes, size_t length)
{
    Reading *self = owner;
    while (self->hosts->len < self->process_count)
        g_ptr_array_add(self->hosts, (char *)rank->job->ranks[self->hosts->len].member->name);
    GString *line = self->unfinished[rank->number];
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n')
            take_line(self, rank->number, line);
        else if (line->len < MAX_LINE_BYTES)
            g_string_append_c(line, bytes[i]);
    }
}

Reading *reading_new(Cluster *cluster, const Plan *plan, Sink *table)
{
    for (unsigned i = 0; i < plan->job.host_count; i++) {
        const Member *member = cluster_member(cluster, i);
        member->facts->environment =
            g_environ_setenv(member->facts->environment, RECORD_VARIABLE,
                             member->interfaces ? member->interfaces : "", TRUE);
    }
    Reading *self = g_new(Reading, 1);
    *self = (Reading){{hear, self, table, RECORD_LOST_PEER},
                      cluster->hosts,
                      g_ptr_array_new(),
                      g_new(GString *, plan->job.rank_count),
                      plan->job.rank_count,
                      .bench = json_pack("{sn sn s[] sb}", "transport", "limit_bytes_per_second",
                                         "sizes", "complete", false),
                      .findings = findings_new()};
    for (unsigned i = 0; i < self->process_count; i++)
        self->unfinished[i] = g_string_new(NULL);
    return self;
}

const Listener *reading_listener(Reading *reading)
{
    return &reading->listener;
}

/* Figures from fewer hosts than the user has in mind look just as good. */
static void confirm_span(const Reading *self, GPtrArray *findings)
{
    json_t *spanned = json_array();
    for (unsigned i = 0; i < self->offered->len; i++) {
        const char *name = ((const Host *)self->offered->pdata[i])->name;
        if (g_ptr_array_find_with_equal_func(self->hosts, name, g_str_equal, NULL))
            json_array_append_new(spanned, json_string(name));
        else
            finding_advise(findings_add(findings, SEVERITY_WARNING, "bench.span", name,
                                        "had no rank, and so went unmeasured"),
                           "leave out -np, and every slot gets a rank");
    }
    json_object_set_new(self->bench, "hosts", spanned);
    json_int_t joined = json_integer_value(json_object_get(self->bench, "processes"));
    if (joined != self->process_count)
        finding_advise(findings_add(findings, SEVERITY_ERROR, "bench.span", NULL,
                                    "gpurun started %u processes, but the table is of %d",
                                    self->process_count, (int)joined),
                       "do not set RANK, WORLD_SIZE or MPI's own variables with -x");
}

void reading_finish(Reading *reading, GPtrArray *findings, json_t *measured)
{
    console_progress(NULL);
    for (unsigned i = 0; i < reading->process_count; i++) {
        if (reading->unfinished[i]->len > 0)
            take_line(reading, i, reading->unfinished[i]);
        g_string_free(reading->unfinished[i], TRUE);
    }
    problems_finish(reading->findings);
    findings_move(findings, reading->findings);
    if (json_array_size(json_object_get(reading->bench, "sizes")) > 0) {
        confirm_span(reading, findings);
        json_object_set(measured, "bench", reading->bench);
    }
    json_decref(reading->bench);
    g_ptr_array_unref(reading->findings);
    g_ptr_array_unref(reading->hosts);
    g_free(reading->unfinished);
    g_free(reading);
}
