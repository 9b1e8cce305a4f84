#include "launcher/commands/attempt.h"

#include "launcher/plan/standalone.h"
#include "launcher/view/console.h"

static void show_command(Visit *visit, GError **error)
{
    if (!visit->plan->mode.mpi) {
        console_say("there is no mpirun command to show: gpurun would start these ranks itself");
        return;
    }
    g_autofree char *command =
        standalone_command(visit->cluster, visit->plan, visit->findings, error);
    if (command)
        console_print(sink_stdout(), "%s\n", command);
}

static bool was_stopped(const Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->members->len; i++) {
        const Helper *helper = cluster_member(cluster, i)->connection.host_helper;
        if (helper && helper->was_dismissed)
            return true;
    }
    return false;
}

Outcome attempt_launch(Visit *visit, unsigned attempt, const Listener *listener, GError **error)
{
    Outcome outcome = {visit->plan ? 0 : STATUS_STOPPED_BY_GPURUN};
    visit_show_findings(visit, sink_stderr());
    if (!visit->plan && !*error && !findings_have_error(visit->shown))
        console_say("nothing was launched, since --strict lets a warning fail");
    if (visit->plan) {
        g_autofree char *description = plan_describe(visit->plan);
        console_say("%s", description);
        if (visit->spec->dry_run)
            show_command(visit, error);
        else
            launch_job(visit->cluster, visit->plan, attempt, listener, visit->findings, &outcome,
                       error);
        if (was_stopped(visit->cluster)) {
            g_ptr_array_set_size(visit->findings, 0);
            findings_add(visit->findings, SEVERITY_ERROR, "job.stopped", NULL,
                         "the job was ended by gpurun stop");
            outcome = (Outcome){STATUS_STOPPED_BY_GPURUN, .was_interrupted = true};
        }
    }
    return outcome;
}

void attempt_finish(Visit *visit, Outcome outcome)
{
    /* What ended the job is to be the last thing on the screen. */
    g_autoptr(GPtrArray) verdict = findings_new();
    findings_move(verdict, visit->findings);
    visit_leave(visit, outcome.is_hurried);
    visit_show_findings(visit, sink_stderr());
    findings_move(visit->findings, verdict);
    visit_show_findings(visit, sink_stderr());
}
