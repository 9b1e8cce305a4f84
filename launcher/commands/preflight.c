#include "launcher/commands/preflight.h"

#include "launcher/checks/checks.h"
#include "launcher/commands/healthy_hosts.h"

static Allocation *check_hosts(Context *context, Workload workload, GPtrArray *hosts,
                               GError **error)
{
    const JobSpec *spec = context->spec;
    context_probe_hosts(context, hosts,
                        &(ProbeRequest){spec, workload, DEPTH_CHECKS, checks_probes(spec),
                                        context->sync ? sync_host : NULL, context->sync});
    if (context->sync && !sync_await_files(context->sync, error))
        return NULL;
    if (context->sync)
        sync_report(context->sync);
    Allocation *allocation = allocation_make(
        spec, workload, context->hosts, hosts->len < spec->hosts->len, context->findings, error);
    if (allocation)
        checks_run(allocation, context->findings);
    return allocation;
}

/* NULL unless leaving out some hosts, and not all, may help. */
static GPtrArray *hosts_to_try_next(const Context *context)
{
    const JobSpec *spec = context->spec;
    const GPtrArray *hosts = context->offered;
    if (!spec->skip_bad_hosts)
        return NULL;
    g_autoptr(GPtrArray) healthy = healthy_hosts_select(spec, hosts, context->findings);
    return healthy->len > 0 && healthy->len < hosts->len ? g_steal_pointer(&healthy) : NULL;
}

/* What was found of the hosts that stay will be found again. */
static void set_findings_aside(Context *context, const GPtrArray *staying, GPtrArray *aside)
{
    while (context->findings->len > 0) {
        g_autoptr(Finding) finding = g_ptr_array_steal_index(context->findings, 0);
        bool is_of_staying = finding->hosts->len == 0;
        for (unsigned i = 0; i < staying->len; i++)
            is_of_staying |= finding_blames(finding, ((const Host *)staying->pdata[i])->name);
        if (finding->happens_once || !is_of_staying)
            findings_take(aside, g_steal_pointer(&finding));
    }
}

static void note_skipped_hosts(Context *context, unsigned ranks_before)
{
    const GPtrArray *given = context->spec->hosts;
    unsigned ranks = context->plan->job.rank_count;
    g_autofree char *change = ranks == ranks_before ? g_strdup(", as before")
                              : ranks_before ? g_strdup_printf(" in place of %u", ranks_before)
                                             : g_strdup(", which is fewer than with every host");
    for (unsigned i = 0; i < given->len; i++) {
        const Host *host = given->pdata[i];
        if (!g_ptr_array_find(context->offered, host, NULL))
            findings_add(context->findings, SEVERITY_NOTE, "host.skipped", host->name,
                         "was left out; the job has %u rank%s%s", ranks, ranks == 1 ? "" : "s",
                         change);
    }
}

/* Who is first, and which network is best, may change with the hosts, so all is done anew. */
bool preflight_run(Context *context, Workload workload, GError **error)
{
    g_autoptr(GPtrArray) aside = findings_new();
    g_autoptr(Allocation) allocation = check_hosts(context, workload, context->spec->hosts, error);
    unsigned ranks_before = allocation ? allocation->rank_count : 0;
    for (GPtrArray *hosts; allocation && (hosts = hosts_to_try_next(context));
         g_ptr_array_unref(hosts)) {
        set_findings_aside(context, hosts, aside);
        fleet_release_all(context->fleet, deadline_after(FLEET_RELEASE_SECONDS), aside);
        allocation_free(allocation);
        allocation = check_hosts(context, workload, hosts, error);
    }
    if (allocation && !findings_stop_job(context->spec, context->findings))
        context->plan = plan_make(allocation, error);
    findings_move(context->findings, aside);
    if (context->plan)
        note_skipped_hosts(context, ranks_before);
    if (!*error &&
        !healthy_hosts_write_file(context->spec, context->hosts, context->findings, error))
        plan_free(g_steal_pointer(&context->plan));
    return !*error;
}
