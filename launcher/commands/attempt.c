#include "launcher/commands/attempt.h"

#include "launcher/plan/standalone.h"
#include "launcher/view/console.h"

static void show_command(Context *context, GError **error)
{
    if (!context->plan->mode.mpi) {
        console_say("there is no mpirun command to show: gpurun would start these ranks itself");
        return;
    }
    g_autofree char *command =
        standalone_command(context->spec, context->plan, context->findings, error);
    if (command)
        console_print(sink_stdout(), "%s\n", command);
}

static bool was_stopped(const Context *context)
{
    for (unsigned i = 0; i < context->hosts->len; i++) {
        const HostInfo *host = context->hosts->pdata[i];
        if (fleet_connection(context->fleet, host->id)->host_helper->was_dismissed)
            return true;
    }
    return false;
}

Outcome attempt_launch(Context *context, unsigned attempt, const Listener *listener, GError **error)
{
    Outcome outcome = {context->plan ? 0 : STATUS_STOPPED_BY_GPURUN};
    context_show_findings(context, sink_stderr());
    if (!context->plan && !*error && !findings_have_error(context->shown))
        console_say("nothing was launched, since --strict lets a warning fail");
    if (context->plan) {
        g_autofree char *description = plan_describe(context->plan);
        console_say("%s", description);
        if (context->spec->dry_run)
            show_command(context, error);
        else
            launch_job(context->spec, context->fleet, context->plan, attempt, listener,
                       context->findings, &outcome, error);
        if (was_stopped(context)) {
            g_ptr_array_set_size(context->findings, 0);
            findings_add(context->findings, SEVERITY_ERROR, "job.stopped", NULL,
                         "the job was ended by gpurun stop");
            outcome = (Outcome){STATUS_STOPPED_BY_GPURUN, .was_interrupted = true};
        }
    }
    return outcome;
}

void attempt_finish(Context *context, Outcome outcome)
{
    /* What ended the job is to be the last thing on the screen. */
    g_autoptr(GPtrArray) verdict = findings_new();
    findings_move(verdict, context->findings);
    context_release_hosts(context, outcome.is_hurried);
    context_show_findings(context, sink_stderr());
    findings_move(context->findings, verdict);
    context_show_findings(context, sink_stderr());
}
