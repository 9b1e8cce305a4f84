/* A host without slots gets one for each GPU. */
#include "launcher/probe/survey.h"
#include "mpi-glue/cuda.h"

#include <string.h>

static unsigned count_listed(const char *listing)
{
    unsigned count = g_str_has_prefix(listing, "GPU ");
    for (const char *line = listing; (line = strstr(line, "\nGPU ")); line++)
        count++;
    return count;
}

static unsigned count_visible(const Facts *facts)
{
    const char *visible = g_environ_getenv(facts->environment, "CUDA_VISIBLE_DEVICES");
    if (!visible)
        return facts->gpu_count;
    g_auto(GStrv) gpus = g_strsplit(visible, ",", -1);
    return cuda_hides_every_gpu(visible) ? 0 : MIN(g_strv_length(gpus), facts->gpu_count);
}

static bool count_gpus(Survey *survey)
{
    Facts *facts = survey->facts;
    g_autoptr(Stream) listing =
        remote_run(survey->connection->job_helper, WORDS(facts_tool(facts, "nvidia-smi"), "-L"),
                   facts->environment);
    if (!survey_wait(survey, listing, "running nvidia-smi"))
        return false;
    facts->gpu_count = count_listed(listing->output->str);
    return true;
}

bool survey_slots(Survey *survey)
{
    Facts *facts = survey->facts;
    unsigned given = survey->connection->host->slots;
    unsigned sharing = survey->connection->spec->ranks_per_gpu;
    if ((!given || sharing > 1) && facts_tool(facts, "nvidia-smi") && !count_gpus(survey))
        return false;
    unsigned found = count_visible(facts) * sharing / survey->workload->gpus_per_slot;
    facts->slots = given ? given : CLAMP(found, 1, HOST_MAX_SLOTS);
    return true;
}
