/* gpurun check */
#include "hostfile/groups.h"
#include "hostfile/hostset.h"
#include "launcher/checks/checks.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/visit.h"
#include "launcher/view/console.h"
#include "launcher/view/table.h"

static const char *state_of(const Member *member, const GPtrArray *findings)
{
    Severity worst = SEVERITY_NOTE;
    for (unsigned i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        if (finding_blames(finding, member->name))
            worst = MIN(worst, finding->severity);
    }
    return worst == SEVERITY_NOTE ? "ok" : severity_name(worst);
}

static unsigned count_gpus(const Member *member)
{
    return member->health ? member->health->gpus->len : 0;
}

static char *describe_gpus(const Member *member)
{
    if (count_gpus(member) == 0)
        return g_strdup("-\t-\t");
    const Gpu *gpu = member->health->gpus->pdata[0];
    const char *driver = gpu_text(gpu, GPU_DRIVER);
    return g_strdup_printf("%u x %s\t%s\t", count_gpus(member), gpu->fields[GPU_MODEL],
                           driver ? driver : "-");
}

static char *describe_member(const Member *member, const GPtrArray *findings, bool shows_gpus)
{
    g_autofree char *gpus = shows_gpus ? describe_gpus(member) : g_strdup("");
    if (!member->facts)
        return g_strdup_printf("%s\t-\t%s-\t-", state_of(member, findings), gpus);
    return g_strdup_printf("%s\t%u\t%s%s\t%s", state_of(member, findings), member->facts->slots,
                           gpus, member->interfaces ? member->interfaces : "-",
                           member->connection.route);
}

static char *describe_hosts(const Visit *visit)
{
    bool shows_gpus = false;
    for (unsigned i = 0; i < visit->cluster->members->len; i++)
        shows_gpus |= count_gpus(cluster_member(visit->cluster, i)) > 0;
    g_autoptr(HostGroups) groups = host_groups_new();
    for (unsigned i = 0; i < visit->cluster->members->len; i++) {
        const Member *member = cluster_member(visit->cluster, i);
        g_autofree char *row = describe_member(member, visit->findings, shows_gpus);
        host_groups_add(groups, row, member->name);
    }
    g_autoptr(GString) rows = g_string_new(NULL);
    g_string_printf(rows, "HOSTS\tSTATE\tSLOTS\t%sINTERFACE\tRANKS RUN IN",
                    shows_gpus ? "GPUS\tDRIVER\t" : "");
    for (unsigned i = 0; i < groups->len; i++) {
        const HostGroup *group = groups->pdata[i];
        g_autofree char *hosts = hostset_fold(group->hosts);
        g_string_append_printf(rows, "\n%s\t%s", hosts, group->value);
    }
    return table_align(rows->str);
}

static void report(Visit *visit, const char *table)
{
    Sink *sink = records_sink_for_words(visit->spec);
    console_print(sink, "%s\n", table);
    bool has_findings = visit->findings->len > 0;
    visit_show_findings(visit, sink);
    g_autofree char *plan = visit->plan ? plan_describe(visit->plan) : NULL;
    const char *gap = has_findings ? "\n" : "";
    if (plan)
        console_print(sink, "%sready for %s\n", gap, plan);
    else
        console_print(sink, "%snot ready: a job on all of these hosts would not start%s\n", gap,
                      findings_have_error(visit->shown) ? "" : " with --strict");
}

int command_check(const JobSpec *spec)
{
    Visit visit;
    g_autoptr(GError) error = NULL;
    if (visit_begin(&visit, spec, &error)) {
        visit_arrive(&visit, spec_workload(spec), &error);
        g_autofree char *table = describe_hosts(&visit);
        visit_leave(&visit, false);
        if (!error)
            report(&visit, table);
    }
    return visit_end(&visit, visit.plan ? 0 : STATUS_ERROR_FOUND, error);
}

int command_list_checks(void)
{
    g_autofree char *rows = checks_list(), *table = table_align(rows);
    console_print(sink_stdout(), "%s", table);
    return 0;
}
