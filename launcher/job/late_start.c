#include "launcher/job/late_start.h"

#include "launcher/fleet/remote.h"
#include "launcher/job/runtime.h"

#define ANSWER_SECONDS 2

static Finding *add_late(const Launch *launch, const LaunchHost *host, const char *stage,
                         GPtrArray *findings)
{
    Finding *finding =
        findings_add(findings, SEVERITY_ERROR, "job.start", host->name,
                     "had not started the job after %g s: %s", launch->spec->start_timeout, stage);
    finding_advise(finding, "if " FINDING_HOST
                            " is only slow, raise --start-timeout; --verbose shows what runs");
    return finding;
}

static const Stream *daemon_of(const Launch *launch, unsigned position)
{
    return runtime_output(launch->runtime, &launch->hosts[position])->process;
}

static Stream *count_connections(const Launch *launch, unsigned host)
{
    const Stream *daemon = daemon_of(launch, host);
    g_autofree char *pid = g_strdup_printf("%u", daemon ? daemon->number : 0);
    return remote_applet(launch->hosts[host].connection->job_helper, "connections", WORDS(pid));
}

/* mpirun starts no rank until every daemon has called it, so one host can hold up all. */
static void report_daemons(const Launch *launch, GPtrArray *findings)
{
    const LaunchHost *first = &launch->hosts[0];
    g_autoptr(GPtrArray) counts = stream_array_new();
    for (unsigned i = 0; i < launch->host_count; i++)
        g_ptr_array_add(counts, count_connections(launch, i));
    Deadline deadline = deadline_after(ANSWER_SECONDS);
    for (unsigned i = 0; i < counts->len; i++) {
        const LaunchHost *host = &launch->hosts[i];
        Stream *count = counts->pdata[i];
        if (!stream_wait_end(count, deadline)) {
            add_late(launch, host, "it no longer answers gpurun", findings);
        } else if (i > 0 && daemon_of(launch, i) && g_str_equal(count->output->str, "0\n")) {
            g_autofree char *stage =
                g_strdup_printf("%s has not reported to mpirun", launch->plan->mode.mpi->daemon);
            finding_explain(add_late(launch, host, stage, findings),
                            "It is running, but has no connection to %s at %s.", first->name,
                            first->address);
        }
    }
}

static unsigned unplaced_count(const Launch *launch)
{
    return launch->job->generation.ranks_at[RANK_UNPLACED];
}

static void report_ranks(const Launch *launch, GPtrArray *findings)
{
    for (unsigned i = 1; i < launch->host_count; i++) {
        if (!daemon_of(launch, i) && unplaced_count(launch) == launch->rank_count) {
            add_late(launch, &launch->hosts[0], "mpirun has not started its daemons", findings);
            return;
        }
    }
    for (unsigned i = 0; i < launch->rank_count; i++) {
        if (!launch->ranks[i].host)
            add_late(launch,
                     &launch->hosts[g_array_index(launch->plan->placements, Placement, i).host],
                     "MPI has not started the ranks", findings);
    }
}

void late_start_report(const Launch *launch, GPtrArray *findings)
{
    unsigned before = findings->len;
    for (unsigned i = 0; i < launch->rank_count && unplaced_count(launch) == 0; i++) {
        if (launch->job->generation.ranks[i].stage < RANK_RUNNING)
            add_late(launch, launch->ranks[i].host, "gpurun's helper has not started the ranks",
                     findings);
    }
    if (unplaced_count(launch) > 0)
        report_daemons(launch, findings);
    if (findings->len == before && launch->runtime)
        report_ranks(launch, findings);
    /* What was missing may have come since the time ran out. */
    if (findings->len == before)
        add_late(launch, launch->hosts, "the last ranks were only just starting", findings);
}
