#include "launcher/commands/visit.h"

#include "hostfile/text.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/interruption.h"
#include "launcher/link/shipment.h"
#include "launcher/network/network.h"
#include "launcher/output/console.h"

#define LEAVING_SECONDS 10
#define HURRIED_SECONDS 2

static bool has_shipment(const char *name, const char *advice, GError **error)
{
    g_autoptr(GError) missing = NULL;
    return shipment_get(name, &missing) || input_error(error, "%s; %s", missing->message, advice);
}

bool visit_begin(Visit *visit, const Settings *settings, GError **error)
{
    *visit = (Visit){settings, .findings = findings_new(), .shown = findings_new(),
                     .measured = json_object()};
    if (!has_shipment(SHIPMENT_NODE, "it must be installed beside gpurun", error) ||
        (settings->subcommand == SUBCOMMAND_BENCH &&
         !has_shipment(SHIPMENT_ALLREDUCE, "build gpurun again with MPI's headers installed",
                       error)))
        return false;
    return records_open(&visit->records, settings, error);
}

static void forget_cluster(Visit *visit)
{
    interruption_watch(NULL);
    plan_free(g_steal_pointer(&visit->plan));
    g_clear_pointer(&visit->cluster, cluster_free);
}

void visit_survey(Visit *visit)
{
    forget_cluster(visit);
    visit->cluster = cluster_new(visit->settings);
    interruption_watch(visit->cluster);
    gint64 start = g_get_monotonic_time();
    cluster_survey(visit->cluster, visit->findings);
    console_trace("reaching and checking the hosts took %.3f s", seconds_since(start));
}

bool visit_arrive(Visit *visit, GError **error)
{
    visit_survey(visit);
    gint64 start = g_get_monotonic_time();
    network_choose(visit->cluster, visit->findings);
    console_trace("choosing the network took %.3f s", seconds_since(start));
    visit->plan = plan_make(visit->cluster, visit->findings, error);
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
    const GPtrArray *given = visit->settings->hosts;
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(ReportedHost));
    for (unsigned i = 0; i < given->len; i++) {
        const Host *host = given->pdata[i];
        const Facts *facts = visit->cluster && i < visit->cluster->members->len
                                 ? cluster_member(visit->cluster, i)->facts
                                 : NULL;
        ReportedHost reported = {host->name, facts ? facts->slots : host->slots};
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
