#include "launcher/checks/devices.h"

#include "base/argv.h"

#include <string.h>

const char *chosen_gpus(const Member *member)
{
    const char *chosen = member->connection.host->gpus;
    return chosen ? chosen : member_variable(member, "CUDA_VISIBLE_DEVICES");
}

bool wants_gpus(const Member *member)
{
    return connection_wants_gpus(&member->connection, chosen_gpus(member));
}

bool has_gpus(const Member *member)
{
    return wants_gpus(member) && member->health->gpus->len > 0;
}

bool fleet_has_gpus(const Inquiry *inquiry)
{
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        if (has_gpus(inquiry->members->pdata[i]))
            return true;
    }
    return false;
}

GPtrArray *visible_gpus(const Member *member)
{
    return gpus_visible(member->health->gpus, wants_gpus(member) ? chosen_gpus(member) : "");
}

GPtrArray *used_gpus(const Inquiry *inquiry, const Member *member)
{
    GPtrArray *gpus = visible_gpus(member);
    unsigned sharing = inquiry->spec->ranks_per_gpu;
    unsigned count = (lineup_ranks_on(inquiry->lineup, member) + sharing - 1) / sharing;
    g_ptr_array_set_size(gpus, (int)MIN(count, gpus->len));
    return gpus;
}

Severity severity_for(const Inquiry *inquiry, const Member *member, const Gpu *gpu)
{
    g_autoptr(GPtrArray) used = used_gpus(inquiry, member);
    return g_ptr_array_find(used, gpu, NULL) ? SEVERITY_ERROR : SEVERITY_WARNING;
}

char *name_gpus(const GPtrArray *gpus)
{
    GString *text = g_string_new(gpus->len == 1 ? "GPU" : "GPUs");
    for (unsigned i = 0; i < gpus->len; i++)
        g_string_append_printf(text, "%s %s", i ? "," : "",
                               ((const Gpu *)gpus->pdata[i])->fields[GPU_INDEX]);
    return g_string_free(text, FALSE);
}

unsigned count_pci_devices(const Member *member, PciClass class, const char *driver)
{
    Readings *readings = member->health->inside;
    g_autoptr(GPtrArray) keys = readings_keys(readings, "pci=*");
    unsigned count = 0;
    for (unsigned i = 0; i < keys->len; i++) {
        char *rest;
        guint64 code = g_ascii_strtoull(g_tree_lookup(readings, keys->pdata[i]), &rest, 10);
        count += code >> 16 == class && g_pattern_match_simple(driver, rest + strspn(rest, " "));
    }
    return count;
}

bool has_gpu_error(const Inquiry *inquiry, const Member *member)
{
    for (unsigned i = 0; i < inquiry->findings->len; i++) {
        const Finding *finding = inquiry->findings->pdata[i];
        if (finding->severity == SEVERITY_ERROR &&
            word_matches(finding->check, "gpu.* image.cuda") &&
            finding_blames(finding, member->name))
            return true;
    }
    return false;
}

void blame_unreadable(const Inquiry *inquiry, const Member *member, GpuField field,
                      const char *what)
{
    g_autoptr(GPtrArray) gpus = visible_gpus(member);
    g_autoptr(GPtrArray) silent = g_ptr_array_new();
    for (unsigned i = 0; i < gpus->len; i++) {
        if (gpu_failure(gpus->pdata[i], field))
            g_ptr_array_add(silent, gpus->pdata[i]);
    }
    if (silent->len == 0 || has_gpu_error(inquiry, member))
        return;
    g_autofree char *names = name_gpus(silent);
    finding_explain(
        blame(inquiry, SEVERITY_UNKNOWN, member, "could not tell %s of %s", what, names),
        "nvidia-smi says %s", gpu_failure(silent->pdata[0], field));
}
