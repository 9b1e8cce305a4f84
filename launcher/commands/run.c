/* gpurun run */
#include "launcher/commands/attempt.h"
#include "launcher/commands/commands.h"
#include "launcher/view/console.h"

static Outcome run_with_restarts(Context *context, GError **error)
{
    unsigned attempts = context->spec->max_restarts + 1;
    for (unsigned attempt = 1;; attempt++) {
        preflight_run(context, spec_workload(context->spec), error);
        Outcome outcome = attempt_launch(context, attempt, NULL, error);
        attempt_finish(context, outcome);
        if (outcome.status == 0 || outcome.was_interrupted || !context->plan || *error ||
            attempt == attempts)
            return outcome;
        console_say("checking the hosts for attempt %u of %u", attempt + 1, attempts);
    }
}

int command_run(const JobSpec *spec)
{
    Context context;
    g_autoptr(GError) error = NULL;
    Outcome outcome =
        context_open(&context, spec, &error) ? run_with_restarts(&context, &error) : (Outcome){0};
    return context_close(&context, outcome.status, error);
}
