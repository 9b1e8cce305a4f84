/* gpurun run */
#include "launcher/commands/attempt.h"
#include "launcher/commands/commands.h"
#include "launcher/view/console.h"

static Outcome run_with_restarts(Visit *visit, GError **error)
{
    unsigned attempts = visit->spec->max_restarts + 1;
    for (unsigned attempt = 1;; attempt++) {
        visit_arrive(visit, spec_workload(visit->spec), error);
        Outcome outcome = attempt_launch(visit, attempt, NULL, error);
        attempt_finish(visit, outcome);
        if (outcome.status == 0 || outcome.was_interrupted || !visit->plan || *error ||
            attempt == attempts)
            return outcome;
        console_say("checking the hosts for attempt %u of %u", attempt + 1, attempts);
    }
}

int command_run(const JobSpec *spec)
{
    Visit visit;
    g_autoptr(GError) error = NULL;
    Outcome outcome =
        visit_begin(&visit, spec, &error) ? run_with_restarts(&visit, &error) : (Outcome){0};
    return visit_end(&visit, outcome.status, error);
}
