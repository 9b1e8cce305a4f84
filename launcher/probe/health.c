#include "launcher/probe/health.h"

#include "base/printable.h"

Health *health_new(bool is_thorough)
{
    Health *health = g_new(Health, 1);
    *health = (Health){.inside = readings_new(),
                       .outside = readings_new(),
                       .query = {is_thorough},
                       .gpus = g_ptr_array_new()};
    return health;
}

void health_free(Health *health)
{
    if (!health)
        return;
    for (Probe probe = 0; probe < PROBE_COUNT; probe++) {
        g_free(health->answers[probe].output);
        g_free(health->answers[probe].errors);
        g_free(health->answers[probe].trouble);
    }
    g_tree_unref(health->inside);
    g_tree_unref(health->outside);
    g_ptr_array_unref(health->gpus);
    g_free(health);
}

void health_record(Health *health, Probe probe, const GString *output, const char *errors,
                   int status, const char *trouble)
{
    health->answers[probe] =
        (Answer){printable(output->str, ""), printable(errors, ""), g_strdup(trouble), status};
    switch (probe) {
    case PROBE_SYSTEM:
    case PROBE_DISKS:
    case PROBE_REQUIRED_PATHS:
    case PROBE_SOURCES:
    case PROBE_COUNTERS:
        readings_add(health->inside, output);
        break;
    case PROBE_KERNEL_LOG:
    case PROBE_PROCESSES:
        readings_add(health->outside, output);
        break;
    case PROBE_GPUS:
        g_ptr_array_unref(health->gpus);
        health->gpus = gpus_read(&health->query, output->str);
        break;
    case PROBE_REMAPS:
        gpus_add_remaps(health->gpus, output->str);
        break;
    case PROBE_NVLINKS:
        gpus_add_links(health->gpus, output->str);
        break;
    case PROBE_GPU_PROCESSES:
        gpus_add_processes(health->gpus, output->str);
        break;
    case PROBE_GPU_USERS:
        gpus_add_users(health->gpus, output->str);
        break;
    default:
        break;
    }
}
