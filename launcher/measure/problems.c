#include "launcher/measure/problems.h"

#include "hostfile/hostset.h"
#include "mpi-glue/allreduce/problem.h"

enum {
    MAX_FINDINGS = 4096,
};

static const struct {
    Severity severity;
    const char *check;
} kinds[PROBLEM_LOST_PEER] = {
    [PROBLEM_FAILED] = {SEVERITY_ERROR, "bench.failed"},
    [PROBLEM_NO_GPU] = {SEVERITY_ERROR, "bench.no-gpu"},
    [PROBLEM_SPAN] = {SEVERITY_ERROR, "bench.span"},
    [PROBLEM_TIMEOUT] = {SEVERITY_ERROR, "bench.timeout"},
    [PROBLEM_WRONG] = {SEVERITY_ERROR, "bench.wrong"},
    [PROBLEM_GATE] = {SEVERITY_ERROR, "bench.gate"},
    [PROBLEM_SOCKETS] = {SEVERITY_WARNING, "bench.sockets"},
    [PROBLEM_SLOW] = {SEVERITY_WARNING, "bench.slow"},
    [PROBLEM_DIP] = {SEVERITY_WARNING, "bench.dip"},
};

void problems_add(GPtrArray *findings, json_t *record, const GPtrArray *hosts)
{
    int kind;
    const char *message;
    json_t *ranks, *rank;
    if (json_unpack(record, "{si ss so}", "kind", &kind, "message", &message, "ranks", &ranks) ||
        kind < 0 || kind >= (int)G_N_ELEMENTS(kinds) || findings->len >= MAX_FINDINGS)
        return;
    Finding *finding =
        findings_add(findings, kinds[kind].severity, kinds[kind].check, NULL, "%s", message);
    const char *fix = json_string_value(json_object_get(record, "fix"));
    if (fix)
        finding_advise(finding, "%s", fix);
    size_t index;
    json_array_foreach(ranks, index, rank)
    {
        if (json_is_integer(rank) && (guint64)json_integer_value(rank) < hosts->len)
            finding_add_host(finding, hosts->pdata[json_integer_value(rank)]);
    }
}

void problems_finish(GPtrArray *findings)
{
    findings_merge(findings);
    for (unsigned i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        if (finding->hosts->len == 0)
            continue;
        g_autofree char *hosts = hostset_fold(finding->hosts), *message = finding->predicate;
        finding->predicate = g_strdup_printf("%s: %s", hosts, message);
        finding->is_sentence = true;
    }
}
