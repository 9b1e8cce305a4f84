/* gpurun run, and gpurun bench, which runs a command of its own */
#include "launcher/commands/commands.h"
#include "launcher/commands/visit.h"
#include "launcher/launch/launch.h"
#include "launcher/output/console.h"
#include "launcher/plan/standalone.h"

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

static Outcome attempt_job(Visit *visit, unsigned attempt, GError **error)
{
    Outcome outcome = {visit_arrive(visit, error) && visit->plan ? 0 : STATUS_STOPPED_BY_GPURUN};
    visit_show_findings(visit, sink_stderr());
    if (visit->plan) {
        g_autofree char *description = plan_describe(visit->plan);
        console_say("%s", description);
        if (visit->settings->dry_run)
            show_command(visit, error);
        else
            launch_job(visit->cluster, visit->plan, attempt, visit->findings, &outcome, error);
    }
    /* What ended the job is to be the last thing on the screen. */
    g_autoptr(GPtrArray) verdict = findings_new();
    findings_move(verdict, visit->findings);
    visit_leave(visit, outcome.is_hurried);
    visit_show_findings(visit, sink_stderr());
    findings_move(visit->findings, verdict);
    visit_show_findings(visit, sink_stderr());
    return outcome;
}

static Outcome run_with_restarts(Visit *visit, GError **error)
{
    unsigned attempts = visit->settings->max_restarts + 1;
    for (unsigned attempt = 1;; attempt++) {
        Outcome outcome = attempt_job(visit, attempt, error);
        if (outcome.status == 0 || outcome.was_interrupted || !visit->plan || *error ||
            attempt == attempts)
            return outcome;
        console_say("checking the hosts for attempt %u of %u", attempt + 1, attempts);
    }
}

static int as_subcommand_status(Outcome outcome)
{
    return outcome.status == 0 || outcome.status == STATUS_USAGE || outcome.was_interrupted
               ? outcome.status
               : STATUS_ERROR_FOUND;
}

int command_run(const Settings *settings)
{
    Visit visit;
    g_autoptr(GError) error = NULL;
    Outcome outcome =
        visit_begin(&visit, settings, &error) ? run_with_restarts(&visit, &error) : (Outcome){0};
    return visit_end(&visit,
                     settings->subcommand == SUBCOMMAND_BENCH ? as_subcommand_status(outcome)
                                                              : outcome.status,
                     error);
}
