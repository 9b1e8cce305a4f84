#include "launcher/job/launch.h"

#include "base/signals.h"
#include "launcher/job/display.h"
#include "launcher/job/input.h"
#include "launcher/job/latecomers.h"
#include "launcher/job/ranks.h"
#include "launcher/job/rendezvous.h"
#include "launcher/job/runtime.h"
#include "launcher/job/stall.h"
#include "launcher/job/verdict.h"
#include "launcher/job/witness.h"
#include "launcher/view/console.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

/* In seconds. */
#define SETTLE 0.2        /* for news of the same failure from other hosts */
#define SETTLE_IN_DOUBT 3 /* for a culprit that is slow to exit */
#define QUIET 1           /* after which output from a rank's children is not waited for */
#define PATIENCE 10       /* for what should end by itself */

typedef struct {
    Job job;
    GPtrArray *findings;
    Outcome outcome;
    Deadline grace;
    gint64 resumed; /* time that gpurun spent stopped is no stall */
} Launch;

static void begin_stop(Launch *self, int number)
{
    Job *job = &self->job;
    if (job->is_stopping)
        return;
    job->is_stopping = true;
    self->grace = deadline_after(job->spec->grace);
    runtime_mute(job->runtime);
    ranks_signal(job, number);
    ranks_signal(job, SIGCONT);
    g_cond_broadcast(&job->change);
}

static void interrupt(Launch *self, int cause, int passed_on)
{
    /* A signal to all of a job's processes may reach MPI's a moment before it reaches us. */
    GArray *casualties = self->job.casualties;
    if (!self->job.is_stopping &&
        (casualties->len == 0 || culprit_find(casualties)->kind == CASUALTY_DISMISSAL))
        self->outcome.status = STATUS_SIGNAL + cause;
    self->outcome.was_interrupted = true;
    begin_stop(self, passed_on);
    g_cond_broadcast(&self->job.change);
}

static void on_signal(int number, void *owner)
{
    Launch *self = owner;
    Job *job = &self->job;
    if (number == SIGUSR1 || number == SIGUSR2) {
        ranks_signal(job, number);
    } else if (number == SIGCONT) {
        self->resumed = g_get_monotonic_time();
    } else if (number == SIGTSTP) {
        fleet_suspend(job->cluster->fleet);
    } else {
        if (number == SIGINT && job->is_stopping) {
            self->outcome.is_hurried = true;
            ranks_signal(job, SIGKILL);
        }
        interrupt(self, number, number);
    }
}

static void on_sink_change(void *owner)
{
    Launch *self = owner;
    display_advance(&self->job);
    runtime_advance(self->job.runtime);
    if (sink_failure(sink_stdout()) == EPIPE || sink_failure(sink_stderr()) == EPIPE)
        interrupt(self, SIGPIPE, SIGTERM);
    if (self->job.running_count == 0)
        g_cond_broadcast(&self->job.change);
}

static void give_up(Launch *self)
{
    if (!self->job.is_stopping)
        self->outcome.status = STATUS_STOPPED_BY_GPURUN;
    begin_stop(self, SIGTERM);
}

static bool wait_until_placed(Launch *self, Deadline deadline)
{
    Job *job = &self->job;
    while (job_is_healthy(job) && job->placed_count < job->rank_count) {
        if (!task_wait(&job->change, deadline)) {
            latecomers_report(job, self->findings);
            give_up(self);
        }
    }
    return job_is_healthy(job);
}

static void wait_until_started(Launch *self)
{
    Job *job = &self->job;
    Deadline deadline = deadline_after(job->spec->start_timeout);
    for (unsigned i = 0; i < job->rank_count && job_is_healthy(job);) {
        if (job->ranks[i].has_started) {
            i++;
        } else if (!task_wait(&job->change, deadline)) {
            latecomers_report(job, self->findings);
            give_up(self);
        }
    }
}

static void start(Launch *self)
{
    Job *job = &self->job;
    gint64 began = g_get_monotonic_time();
    if (job->plan->mode.mpi)
        job->runtime = runtime_start(job);
    witnesses_start(job);
    for (unsigned i = 0; !job->runtime && i < job->rank_count; i++)
        rank_place(&job->ranks[i],
                   cluster_member(job->cluster, g_array_index(job->plan->seats, Seat, i).host),
                   NULL);
    if (!wait_until_placed(self, deadline_after(job->spec->start_timeout)))
        return;
    ranks_seat(job);
    job->rendezvous = rendezvous_open(job, self->findings);
    if (!job->rendezvous)
        give_up(self);
    /* A signal that came just before the launch has begun to end gpurun. */
    if (signals_asked_to_stop())
        give_up(self);
    if (!job_is_healthy(job))
        return;
    ranks_start(job);
    wait_until_started(self);
    console_trace("starting the ranks took %.3f s", seconds_since(began));
}

static Deadline stall_deadline(const Launch *self)
{
    double timeout = self->job.spec->stall_timeout;
    return timeout > 0 ? MAX(display_last_heard(&self->job), self->resumed) +
                             (gint64)(timeout * G_USEC_PER_SEC)
                       : DEADLINE_NEVER;
}

static void watch(Launch *self)
{
    Job *job = &self->job;
    while (job_is_healthy(job) && job->running_count > 0) {
        if (task_wait(&job->change, stall_deadline(self)))
            continue;
        stall_show(job);
        Finding *finding =
            findings_add(self->findings, SEVERITY_ERROR, "job.stalled", NULL,
                         "no rank printed anything for %g s, so gpurun stopped the job",
                         job->spec->stall_timeout);
        finding_advise(finding, "look above for the rank that differs from the rest; if the job "
                                "was only quiet, raise --stall-timeout");
        give_up(self);
    }
}

/* Only mpirun knows whether every rank called MPI_Finalize. */
static void wait_for_mpirun(Job *job)
{
    const Stream *mpirun = job->runtime ? runtime_process(job->runtime, 0) : NULL;
    Deadline deadline = deadline_after(PATIENCE);
    while (mpirun && job_is_healthy(job) && !mpirun->exited && task_wait(&job->change, deadline))
        continue;
}

static void wait_for_other_casualties(Job *job)
{
    Deadline soon = deadline_after(SETTLE), late = deadline_after(SETTLE_IN_DOUBT);
    while (!job->is_stopping && (job->running_count > 0 || job->runtime) &&
           task_wait(&job->change, culprit_is_in_doubt(job->casualties) ? late : soon))
        continue;
}

static bool all_ranks_succeeded(const Job *job)
{
    for (unsigned i = 0; i < job->rank_count; i++) {
        if (!job->ranks[i].has_ended || stream_status(job->ranks[i].transcript.process) != 0)
            return false;
    }
    return true;
}

/* NULL if the work was done before anything went wrong. */
static const Casualty *find_culprit(Launch *self)
{
    Job *job = &self->job;
    if (job->casualties->len == 0 || self->outcome.status != 0)
        return NULL;
    bool was_done = all_ranks_succeeded(job);
    wait_for_other_casualties(job);
    if (self->outcome.status != 0)
        return NULL;
    ranks_record_aborts(job);
    begin_stop(self, SIGTERM);
    const Casualty *culprit = culprit_find(job->casualties);
    bool is_complaint = WIFEXITED(culprit->wait_status) && culprit->wait_status != 0;
    if (was_done && !is_complaint)
        return NULL;
    self->outcome.status = culprit->kind == CASUALTY_RANK ? shell_status(culprit->wait_status)
                                                          : STATUS_STOPPED_BY_GPURUN;
    return culprit;
}

static bool wait_for_ranks(Launch *self, Deadline deadline)
{
    while (self->job.running_count > 0 && !self->outcome.is_hurried &&
           task_wait(&self->job.change, deadline))
        continue;
    return self->job.running_count == 0 || self->outcome.is_hurried;
}

static void allow_grace(Launch *self, const Finding *failure)
{
    const Job *job = &self->job;
    if (wait_for_ranks(self, MIN(deadline_after(SETTLE), self->grace)))
        return;
    g_autofree char *headline = failure ? finding_headline(failure) : NULL;
    if (headline)
        console_say("%s", headline);
    console_say("stopping: the ranks have %g s to end, and Ctrl-C ends them at once",
                job->spec->grace);
    if (!wait_for_ranks(self, self->grace))
        console_say("killing %u rank%s that did not end in time", job->running_count,
                    job->running_count == 1 ? "" : "s");
}

/* Waits while the output flows, or is held up by its reader. */
static void follow_output(Launch *self, Deadline limit)
{
    Job *job = &self->job;
    gint64 began = g_get_monotonic_time();
    while (!display_is_complete(job) && !self->outcome.is_hurried) {
        if (self->outcome.was_interrupted)
            limit = MIN(limit, deadline_after(2 * QUIET));
        Deadline quiet = MAX(display_last_heard(job), began) + (gint64)QUIET * G_USEC_PER_SEC;
        if (!task_wait(&job->change, MIN(quiet, limit)))
            return;
    }
}

/* A rank's `tee` may still have something to say, so it gets a moment. */
static void end_strays(Launch *self)
{
    if (self->job.running_count == 0)
        follow_output(self, deadline_after(PATIENCE));
    ranks_sweep(&self->job);
    follow_output(self, DEADLINE_NEVER);
}

static void supervise(Launch *self)
{
    Job *job = &self->job;
    start(self);
    gint64 began = g_get_monotonic_time();
    watch(self);
    console_trace("the ranks ran for %.3f s", seconds_since(began));
    if (job_is_healthy(job)) {
        end_strays(self);
        wait_for_mpirun(job);
    }

    const Casualty *culprit = find_culprit(self);
    Finding *failure =
        culprit ? findings_take(self->findings, verdict_describe(job, culprit)) : NULL;
    if (culprit)
        witness_explain(job, culprit, failure);
    allow_grace(self, failure);
    if (job->is_stopping)
        end_strays(self);
    if (culprit)
        verdict_quote(job, culprit, failure);
    if (culprit && culprit->kind != CASUALTY_HELPER && !failure->fix && job->listener &&
        job->listener->fix)
        finding_advise(failure, "%s", job->listener->fix);
}

bool launch_job(const JobSpec *spec, Fleet *fleet, const Plan *plan, unsigned attempt,
                const Listener *listener, GPtrArray *findings, Outcome *outcome, GError **error)
{
    g_autofree Member *members = g_new(Member, plan->hosts->len);
    for (unsigned i = 0; i < plan->hosts->len; i++) {
        const HostInfo *host = plan->hosts->pdata[i];
        members[i] = (Member){i,
                              host->name,
                              *fleet_connection(fleet, host->id),
                              host->facts,
                              host->network.address,
                              host->network.interfaces};
    }
    Launch self = {{&(Cluster){fleet, members}, spec, plan, attempt, listener,
                    .casualties = g_array_new(FALSE, FALSE, sizeof(Casualty))},
                   findings};
    Job *job = &self.job;
    ranks_make(job);
    bool can_start = display_open(job, error);
    if (can_start) {
        SignalHandler outer = signals_hand_to((SignalHandler){on_signal, &self});
        sinks_watch(on_sink_change, &self);
        signals_watch_resize(display_resize, job);
        fleet_enable_reconnection(fleet);
        supervise(&self);
        signals_watch_resize(NULL, NULL);
        sinks_watch(NULL, NULL);
        signals_hand_to(outer);
    }
    input_free(job->input);
    ranks_free(job);
    runtime_free(job->runtime);
    rendezvous_free(job->rendezvous);
    g_clear_pointer(&job->witnesses, g_ptr_array_unref);
    g_array_unref(job->casualties);
    *outcome = self.outcome;
    return can_start;
}
