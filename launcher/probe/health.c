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
    for (Look look = 0; look < LOOK_COUNT; look++) {
        g_free(health->answers[look].output);
        g_free(health->answers[look].errors);
        g_free(health->answers[look].trouble);
    }
    g_tree_unref(health->inside);
    g_tree_unref(health->outside);
    g_ptr_array_unref(health->gpus);
    g_free(health);
}

void health_record(Health *health, Look look, const GString *output, const char *errors, int status,
                   const char *trouble)
{
    health->answers[look] =
        (Answer){printable(output->str, ""), printable(errors, ""), g_strdup(trouble), status};
    switch (look) {
    case LOOK_SYSTEM:
    case LOOK_DISKS:
    case LOOK_REQUIRED_PATHS:
    case LOOK_SOURCES:
    case LOOK_COUNTERS:
        readings_add(health->inside, output);
        break;
    case LOOK_KERNEL_LOG:
    case LOOK_PROCESSES:
        readings_add(health->outside, output);
        break;
    case LOOK_GPUS:
        g_ptr_array_unref(health->gpus);
        health->gpus = gpus_read(&health->query, output->str);
        break;
    case LOOK_REMAPS:
        gpus_add_remaps(health->gpus, output->str);
        break;
    case LOOK_NVLINKS:
        gpus_add_links(health->gpus, output->str);
        break;
    case LOOK_GPU_PROCESSES:
        gpus_add_processes(health->gpus, output->str);
        break;
    case LOOK_GPU_USERS:
        gpus_add_users(health->gpus, output->str);
        break;
    default:
        break;
    }
}
