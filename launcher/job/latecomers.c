#include "launcher/job/latecomers.h"

#include "launcher/fleet/remote.h"
#include "launcher/job/runtime.h"

#define ANSWER_SECONDS 2

static Finding *add_late(const Job *job, const Member *member, const char *stage,
                         GPtrArray *findings)
{
    Finding *finding =
        findings_add(findings, SEVERITY_ERROR, "job.start", member->name,
                     "had not started the job after %g s: %s", job->spec->start_timeout, stage);
    finding_advise(finding, "if " FINDING_HOST
                            " is only slow, raise --start-timeout; --verbose shows what runs");
    return finding;
}

static Stream *count_connections(const Job *job, unsigned host)
{
    const Stream *daemon = runtime_process(job->runtime, host);
    g_autofree char *pid = g_strdup_printf("%u", daemon ? daemon->number : 0);
    return remote_applet(cluster_member(job->cluster, host)->connection.job_helper, "connections",
                         WORDS(pid));
}

/* mpirun starts no rank until every daemon has called it, so one host can hold up all. */
static void report_daemons(const Job *job, GPtrArray *findings)
{
    const Member *first = cluster_member(job->cluster, 0);
    g_autoptr(GPtrArray) counts = stream_array_new();
    for (unsigned i = 0; i < job->plan->job.host_count; i++)
        g_ptr_array_add(counts, count_connections(job, i));
    Deadline deadline = deadline_after(ANSWER_SECONDS);
    for (unsigned i = 0; i < counts->len; i++) {
        const Member *member = cluster_member(job->cluster, i);
        Stream *count = counts->pdata[i];
        if (!stream_wait_end(count, deadline)) {
            add_late(job, member, "it no longer answers gpurun", findings);
        } else if (i > 0 && runtime_process(job->runtime, i) &&
                   g_str_equal(count->output->str, "0\n")) {
            g_autofree char *stage =
                g_strdup_printf("%s has not reported to mpirun", job->plan->mode.mpi->daemon);
            finding_explain(add_late(job, member, stage, findings),
                            "It is running, but has no connection to %s at %s.", first->name,
                            first->address);
        }
    }
}

static void report_ranks(const Job *job, GPtrArray *findings)
{
    for (unsigned i = 1; i < job->plan->job.host_count; i++) {
        if (!runtime_process(job->runtime, i) && job->placed_count == 0) {
            add_late(job, cluster_member(job->cluster, 0), "mpirun has not started its daemons",
                     findings);
            return;
        }
    }
    for (unsigned i = 0; i < job->rank_count; i++) {
        if (!job->ranks[i].member)
            add_late(job,
                     cluster_member(job->cluster, g_array_index(job->plan->seats, Seat, i).host),
                     "MPI has not started the ranks", findings);
    }
}

void latecomers_report(const Job *job, GPtrArray *findings)
{
    for (unsigned i = 0; job->seats && i < job->rank_count; i++) {
        if (!job->ranks[i].has_started)
            add_late(job, job->ranks[i].member, "gpurun's helper has not started the ranks",
                     findings);
    }
    if (job->seats)
        return;
    unsigned before = findings->len;
    report_daemons(job, findings);
    if (findings->len == before)
        report_ranks(job, findings);
}
