#include "launcher/commands/visit.h"

#include "base/text.h"
#include "launcher/checks/checks.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/interruption.h"
#include "launcher/commands/triage.h"
#include "launcher/fleet/shipment.h"
#include "launcher/probe/network.h"
#include "launcher/transport/container/container.h"
#include "launcher/view/console.h"

#define LEAVING_SECONDS 10
#define HURRIED_SECONDS 2

static bool has_helper(GError **error)
{
    g_autoptr(GError) missing = NULL;
    return shipment_get(SHIPMENT_NODE, &missing) ||
           input_error(error, "%s; it must be installed beside gpurun", missing->message);
}

bool visit_begin(Visit *visit, const JobSpec *spec, GError **error)
{
    *visit = (Visit){spec, .findings = findings_new(), .shown = findings_new(),
                     .measured = json_object()};
    if (!checks_validate(spec, error) || !triage_check_hostfile(spec, error) || !has_helper(error))
        return false;
    return records_open(&visit->records, spec, error);
}

static void forget_cluster(Visit *visit)
{
    interruption_watch(NULL);
    plan_free(g_steal_pointer(&visit->plan));
    g_clear_pointer(&visit->cluster, cluster_free);
}

static void make_cluster(Visit *visit, GPtrArray *hosts)
{
    forget_cluster(visit);
    visit->cluster = cluster_new(visit->spec, hosts, container_transport_new);
    interruption_watch(visit->cluster->fleet);
}

static void survey(Visit *visit, Workload workload, GPtrArray *hosts, Looks looks)
{
    make_cluster(visit, hosts);
    gint64 start = g_get_monotonic_time();
    cluster_survey(visit->cluster, workload, looks, visit->findings);
    console_trace("reaching and checking the hosts took %.3f s", seconds_since(start));
}

void visit_survey(Visit *visit, Workload workload)
{
    survey(visit, workload, visit->spec->hosts, 0);
}

static Lineup *check_hosts(Visit *visit, Workload workload, GPtrArray *hosts, GError **error)
{
    survey(visit, workload, hosts, checks_looks(visit->spec));
    gint64 start = g_get_monotonic_time();
    network_choose(visit->cluster, visit->findings);
    console_trace("choosing the network took %.3f s", seconds_since(start));
    start = g_get_monotonic_time();
    cluster_examine(visit->cluster, visit->findings);
    Lineup *lineup = lineup_make(visit->cluster, visit->findings, error);
    if (lineup)
        checks_run(lineup, visit->findings);
    console_trace("the other checks took %.3f s more", seconds_since(start));
    return lineup;
}

/* NULL unless leaving out some hosts, and not all, may help. */
static GPtrArray *hosts_to_try_next(const Visit *visit)
{
    const JobSpec *spec = visit->spec;
    const GPtrArray *hosts = visit->cluster->hosts;
    if (!spec->skip_bad_hosts)
        return NULL;
    g_autoptr(GPtrArray) healthy = triage_healthy_hosts(spec, hosts, visit->findings);
    return healthy->len > 0 && healthy->len < hosts->len ? g_steal_pointer(&healthy) : NULL;
}

/* What was found of the hosts that stay will be found again, except for a first login. */
static void set_findings_aside(Visit *visit, const GPtrArray *staying, GPtrArray *aside)
{
    while (visit->findings->len > 0) {
        g_autoptr(Finding) finding = g_ptr_array_steal_index(visit->findings, 0);
        bool will_return = !g_str_has_prefix(finding->check, "ssh.");
        bool blames_one = finding->hosts->len == 0;
        for (unsigned i = 0; i < staying->len; i++)
            blames_one |= finding_blames(finding, ((const Host *)staying->pdata[i])->name);
        if (!will_return || !blames_one)
            findings_take(aside, g_steal_pointer(&finding));
    }
}

static void note_skipped_hosts(Visit *visit, unsigned ranks_before)
{
    const GPtrArray *given = visit->spec->hosts;
    unsigned ranks = visit->plan->job.rank_count;
    g_autofree char *change = ranks == ranks_before ? g_strdup(", as before")
                              : ranks_before ? g_strdup_printf(" in place of %u", ranks_before)
                                             : g_strdup(", which is fewer than with every host");
    for (unsigned i = 0; i < given->len; i++) {
        const Host *host = given->pdata[i];
        if (!g_ptr_array_find(visit->cluster->hosts, host, NULL))
            findings_add(visit->findings, SEVERITY_NOTE, "host.skipped", host->name,
                         "was left out; the job has %u rank%s%s", ranks, ranks == 1 ? "" : "s",
                         change);
    }
}

/* Who is first, and which network is best, may change with the hosts, so all is done anew. */
bool visit_arrive(Visit *visit, Workload workload, GError **error)
{
    g_autoptr(GPtrArray) aside = findings_new();
    g_autoptr(Lineup) lineup = check_hosts(visit, workload, visit->spec->hosts, error);
    unsigned ranks_before = lineup ? lineup->rank_count : 0;
    for (GPtrArray *hosts; lineup && (hosts = hosts_to_try_next(visit)); g_ptr_array_unref(hosts)) {
        set_findings_aside(visit, hosts, aside);
        cluster_close(visit->cluster, LEAVING_SECONDS, aside);
        lineup_free(lineup);
        lineup = check_hosts(visit, workload, hosts, error);
    }
    if (lineup && !triage_stops_job(visit->spec, visit->findings))
        visit->plan = plan_make(lineup, error);
    findings_move(visit->findings, aside);
    if (visit->plan)
        note_skipped_hosts(visit, ranks_before);
    if (!*error && !triage_write_hostfile(visit->spec, visit->cluster, visit->findings, error))
        plan_free(g_steal_pointer(&visit->plan));
    return !*error;
}

void visit_leave(Visit *visit, bool in_a_hurry)
{
    gint64 start = g_get_monotonic_time();
    cluster_close(visit->cluster, in_a_hurry ? HURRIED_SECONDS : LEAVING_SECONDS, visit->findings);
    console_trace("cleaning up took %.3f s", seconds_since(start));
}

void visit_show_findings(Visit *visit, Sink *sink)
{
    findings_merge(visit->findings);
    console_print_findings(sink, visit->findings);
    findings_move(visit->shown, visit->findings);
}

static void write_report(Visit *visit, bool ok)
{
    const GPtrArray *given = visit->spec->hosts;
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(ReportedHost));
    for (unsigned i = 0; i < given->len; i++) {
        const Host *host = given->pdata[i];
        ReportedHost reported = {host->name, cluster_slots_of(visit->cluster, host)};
        g_array_append_val(hosts, reported);
    }
    findings_merge(visit->shown);
    json_t *report = json_report(ok, visit->shown, hosts, visit->measured);
    records_close(&visit->records, report);
    json_decref(report);
}

int visit_end(Visit *visit, int status, const GError *error)
{
    if (!records_compare(&visit->records, visit->measured, visit->findings) && status == 0)
        status = STATUS_ERROR_FOUND;
    visit_show_findings(visit, sink_stderr());
    if (error) {
        console_say("%s", error->message);
        findings_add(visit->shown, SEVERITY_ERROR, "usage", NULL, "%s", error->message);
        status = STATUS_USAGE;
    }
    write_report(visit, status == 0);
    forget_cluster(visit);
    g_ptr_array_unref(visit->findings);
    g_ptr_array_unref(visit->shown);
    json_decref(visit->measured);
    return status;
}
