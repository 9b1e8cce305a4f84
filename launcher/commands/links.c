/* gpurun links */
#include "launcher/commands/commands.h"
#include "launcher/commands/triage.h"
#include "launcher/commands/visit.h"
#include "launcher/measure/links_diagnosis.h"
#include "launcher/measure/links_measure.h"
#include "launcher/probe/network.h"
#include "launcher/view/console.h"
#include "launcher/view/heatmap.h"
#include "launcher/view/linkmap.h"

static void show_map(const LinkTable *table, Sink *sink)
{
    g_autofree char *summary = link_map_summary(table);
    g_autofree char *map = heat_map(table, console_has_colour(sink));
    console_print(sink, "%s\n\n%s\n", summary, map);
}

static int report(Visit *visit, const LinkTable *table)
{
    const JobSpec *spec = visit->spec;
    bool is_even =
        links_diagnose(table, spec->strict ? SEVERITY_ERROR : SEVERITY_WARNING, visit->findings);
    link_table_to_json(table, visit->measured);
    records_compare(&visit->records, visit->measured, visit->findings);
    int status = findings_have_error(visit->findings) ? STATUS_ERROR_FOUND : 0;

    Sink *sink = records_sink_for_words(spec);
    bool has_measured = table->links->len > 0;
    if (has_measured)
        show_map(table, sink);
    visit_show_findings(visit, sink);
    if (!has_measured)
        console_print(sink, "no link was measured\n");
    else if (is_even && table->links->len <= 2)
        console_print(
            sink,
            "one pair has no others to be compared with; a third host or --baseline gives some\n");
    else if (is_even)
        console_print(sink, "of what was measured, nothing is over %.0f%% slower than the rest\n",
                      100 * table->tolerance);
    return status;
}

static int measure(Visit *visit, GError **error)
{
    visit_survey(visit, spec_workload(visit->spec));
    network_choose(visit->cluster, visit->findings);
    fleet_enable_reconnection(visit->cluster->fleet);
    g_autoptr(LinkTable) table =
        visit->spec->dry_run ? link_table_new() : links_measure(visit->cluster, visit->findings);
    visit_leave(visit, false);
    int status = report(visit, table);
    triage_write_hostfile(visit->spec, visit->cluster, visit->shown, error);
    return status;
}

int command_links(const JobSpec *spec)
{
    if (spec->hosts->len < 2) {
        console_say("links needs two hosts or more; give them with -H or --hostfile");
        return STATUS_USAGE;
    }
    Visit visit;
    g_autoptr(GError) error = NULL;
    int status = visit_begin(&visit, spec, &error) ? measure(&visit, &error) : STATUS_USAGE;
    return visit_end(&visit, status, error);
}
