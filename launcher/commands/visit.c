#include "launcher/commands/visit.h"

#include "hostfile/text.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/interruption.h"
#include "launcher/link/shipment.h"
#include "launcher/network/network.h"
#include "launcher/output/console.h"

#include <errno.h>
#include <fcntl.h>

#define LEAVING_SECONDS 10
#define HURRIED_SECONDS 2

static bool has_shipment(const char *name, const char *advice, GError **error)
{
    g_autoptr(GError) missing = NULL;
    return shipment_get(name, &missing) || input_error(error, "%s; %s", missing->message, advice);
}

/* Elsewhere --json is a switch, so the word after it may well be the command. */
static bool is_meant_for_a_report(const char *path)
{
    if (g_str_has_suffix(path, ".json") || g_str_has_prefix(path, "/dev/"))
        return true;
    g_autofree char *program = g_find_program_in_path(path);
    if (program || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return !program;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return !file || g_mapped_file_get_length(file) == 0 || *g_mapped_file_get_contents(file) == '{';
}

bool visit_begin(Visit *visit, const Settings *settings, GError **error)
{
    *visit = (Visit){settings, -1, .findings = findings_new(), .shown = findings_new(),
                     .measured = json_object()};
    if (!has_shipment(SHIPMENT_NODE, "it must be installed beside gpurun", error) ||
        (settings->subcommand == SUBCOMMAND_BENCH &&
         !has_shipment(SHIPMENT_ALLREDUCE, "build gpurun again with MPI's headers installed",
                       error)))
        return false;
    const char *path = settings->json_path;
    if (!path || g_str_equal(path, "-"))
        return true;
    if (!is_meant_for_a_report(path))
        return input_error_about(error, path,
                                 "is a program or a file that --json must not overwrite; give "
                                 "--json a file of its own, or - for stdout");
    /* Emptied now, so that an earlier report cannot pass for that of a run that was killed. */
    visit->json_file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return visit->json_file >= 0 ||
           input_error(error, "--json: cannot write %s: %s", path, g_strerror(errno));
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

static void write_json(Visit *visit, bool ok)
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
    g_autofree char *text = json_report(ok, visit->shown, hosts, visit->measured);
    Sink *file =
        visit->json_file >= 0 ? sink_new(visit->json_file, visit->settings->json_path) : NULL;
    console_print(file ? file : sink_stdout(), "%s", text);
    sink_close(file);
}

int visit_end(Visit *visit, int status, const GError *error)
{
    visit_show_findings(visit, sink_stderr());
    if (error) {
        console_say("%s", error->message);
        findings_add(visit->shown, SEVERITY_ERROR, "usage", NULL, "%s", error->message);
        status = STATUS_USAGE;
    }
    if (visit->json_file >= 0 || g_strcmp0(visit->settings->json_path, "-") == 0)
        write_json(visit, status == 0);
    forget_cluster(visit);
    g_ptr_array_unref(visit->findings);
    g_ptr_array_unref(visit->shown);
    json_decref(visit->measured);
    return status;
}
