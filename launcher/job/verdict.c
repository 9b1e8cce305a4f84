#include "launcher/job/verdict.h"

#include "base/printable.h"
#include "launcher/job/runtime.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    QUOTED_LINES = 10,
};

static char *signal_name(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
        [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
        [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
        [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };
    return (size_t)number < G_N_ELEMENTS(names) && names[number]
               ? g_strconcat("SIG", names[number], NULL)
               : g_strdup_printf("signal %d", number);
}

char *verdict_fate(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status));
    g_autofree char *name = signal_name(WTERMSIG(wait_status));
    return g_strconcat("was killed by ", name, NULL);
}

static void suspect_early_leaver(const Job *job, Finding *finding)
{
    const Rank *leaver = job->first_to_succeed;
    if (leaver)
        finding_explain(
            finding, "Rank %u on %s had already exited with status 0. It may have left %s.",
            leaver->number, leaver->member->name,
            job->runtime ? "without calling MPI_Finalize" : "while the others needed it");
}

/* Open MPI has mpirun speak for its ranks. */
static bool has_lost_a_peer(const Job *job, const Casualty *culprit)
{
    return culprit_has_lost_a_peer(culprit) ||
           (job->runtime && culprit_tells_of_a_lost_peer(runtime_last_words(job->runtime)));
}

static Finding *describe_rank(const Job *job, const Casualty *culprit)
{
    const Rank *rank = &job->ranks[culprit->rank];
    g_autofree char *fate = verdict_fate(culprit->wait_status);
    Finding *finding = finding_new(
        SEVERITY_ERROR, "job.failed", rank->member->name, "rank %u on %s (local rank %u%s%s) %s",
        rank->number, rank->member->name, g_array_index(job->seats, Seat, rank->number).local_rank,
        rank->gpu ? ", GPU " : "", rank->gpu ? rank->gpu : "", fate);
    finding->is_sentence = true;
    if (has_lost_a_peer(job, culprit))
        suspect_early_leaver(job, finding);
    if (job->plan->mode.gloo && !rank->member->facts->program->has_gloo &&
        shell_status(culprit->wait_status) == 128 + SIGSEGV)
        finding_advise(finding, "a Horovod that was built without Gloo crashes under --gloo; "
                                "gpurun --check-build shows whether this one has it");
    return finding;
}

static Finding *describe_runtime(const Job *job, const Casualty *culprit)
{
    const char *name = cluster_member(job->cluster, culprit->host)->name;
    g_autofree char *fate = verdict_fate(culprit->wait_status);
    Finding *finding =
        finding_new(SEVERITY_ERROR, job->seats ? "job.failed" : "job.start", name, "%s on %s %s%s",
                    culprit->host ? job->plan->mode.mpi->daemon : "mpirun", name, fate,
                    job->seats ? "" : " before the ranks had started");
    finding->is_sentence = true;
    if (!WIFSIGNALED(culprit->wait_status))
        suspect_early_leaver(job, finding);
    return finding;
}

static Finding *describe_dismissal(const Job *job, const Casualty *culprit)
{
    const char *name = cluster_member(job->cluster, culprit->host)->name;
    Finding *finding =
        finding_new(SEVERITY_ERROR, "job.failed", name, "MPI stopped the ranks on %s", name);
    finding->is_sentence = true;
    finding_explain(finding, "Something other than gpurun signalled mpirun or %s.",
                    job->plan->mode.mpi->daemon);
    suspect_early_leaver(job, finding);
    return finding;
}

Finding *verdict_describe(const Job *job, const Casualty *culprit)
{
    switch (culprit->kind) {
    case CASUALTY_RANK:
        return describe_rank(job, culprit);
    case CASUALTY_RUNTIME:
        return describe_runtime(job, culprit);
    case CASUALTY_DISMISSAL:
        return describe_dismissal(job, culprit);
    default:
        return fleet_describe_loss(
            job->cluster->fleet, cluster_member(job->cluster, culprit->host)->connection.host->id);
    }
}

void verdict_quote(const Job *job, const Casualty *culprit, Finding *finding)
{
    if (!culprit->last_words)
        return;
    const char *words = culprit->last_words->str;
    finding->quote = printable_tail(words, QUOTED_LINES);
    if (program_met_forbidden_mpi(words))
        finding_advise(
            finding,
            "the program uses an MPI that did not start it%s; put that MPI's mpirun first on PATH",
            job->plan->mode.mpi ? "" : ", so every rank would have run alone");
}
