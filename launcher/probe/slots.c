/* A host without slots gets one for each GPU. */
#include "launcher/probe/prober.h"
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

static bool count_gpus(Prober *prober)
{
    Facts *facts = prober->facts;
    g_autoptr(Stream) listing =
        remote_run(prober->connection->job_helper, WORDS(facts_tool(facts, "nvidia-smi"), "-L"),
                   facts->environment);
    if (!prober_wait(prober, listing, "running nvidia-smi"))
        return false;
    facts->gpu_count = count_listed(listing->output->str);
    return true;
}

bool prober_slots(Prober *prober)
{
    Facts *facts = prober->facts;
    unsigned given = prober->connection->host->slots;
    unsigned sharing = prober->connection->spec->ranks_per_gpu;
    bool needs_count = !given || sharing > 1 || (given == 1 && facts->has_jax);
    if (needs_count && facts_tool(facts, "nvidia-smi") && !count_gpus(prober))
        return false;
    unsigned found = count_visible(facts) * sharing / prober->workload->gpus_per_slot;
    facts->slots = given ? given : CLAMP(found, 1, HOST_MAX_SLOTS);
    return true;
}
