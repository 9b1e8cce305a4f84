#include "launcher/checks/devices.h"

#include <string.h>

const char *chosen_gpus(const HostInfo *host)
{
    const char *chosen = host->given->gpus;
    return chosen ? chosen : host_variable(host, "CUDA_VISIBLE_DEVICES");
}

bool has_gpus(const HostInfo *host)
{
    return host->facts->wants_gpus && host->health->gpus->len > 0;
}

bool fleet_has_gpus(const CheckContext *context)
{
    for (unsigned i = 0; i < context->hosts->len; i++) {
        if (has_gpus(context->hosts->pdata[i]))
            return true;
    }
    return false;
}

GPtrArray *visible_gpus(const HostInfo *host)
{
    return gpus_visible(host->health->gpus, host->facts->wants_gpus ? chosen_gpus(host) : "");
}

GPtrArray *used_gpus(const CheckContext *context, const HostInfo *host)
{
    GPtrArray *gpus = visible_gpus(host);
    unsigned sharing = context->spec->ranks_per_gpu;
    unsigned count = (allocation_ranks_on(context->allocation, host) + sharing - 1) / sharing;
    g_ptr_array_set_size(gpus, (int)MIN(count, gpus->len));
    return gpus;
}

Severity severity_for(const CheckContext *context, const HostInfo *host, const Gpu *gpu)
{
    g_autoptr(GPtrArray) used = used_gpus(context, host);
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

unsigned count_pci_devices(const HostInfo *host, PciClass class, const char *driver)
{
    Readings *readings = host->health->inside;
    g_autoptr(GPtrArray) keys = readings_keys(readings, "pci=*");
    unsigned count = 0;
    for (unsigned i = 0; i < keys->len; i++) {
        char *rest;
        guint64 code = g_ascii_strtoull(g_tree_lookup(readings, keys->pdata[i]), &rest, 10);
        count += code >> 16 == class && g_pattern_match_simple(driver, rest + strspn(rest, " "));
    }
    return count;
}

bool has_gpu_error(const CheckContext *context, const HostInfo *host)
{
    for (unsigned i = 0; i < context->gpu_findings->len; i++) {
        const Finding *finding = context->gpu_findings->pdata[i];
        if (finding->severity == SEVERITY_ERROR && finding_blames(finding, host->name))
            return true;
    }
    return false;
}

void report_unreadable(const CheckContext *context, const HostInfo *host, GpuField field,
                       const char *what)
{
    g_autoptr(GPtrArray) gpus = visible_gpus(host);
    g_autoptr(GPtrArray) silent = g_ptr_array_new();
    for (unsigned i = 0; i < gpus->len; i++) {
        if (gpu_failure(gpus->pdata[i], field))
            g_ptr_array_add(silent, gpus->pdata[i]);
    }
    if (silent->len == 0 || has_gpu_error(context, host))
        return;
    g_autofree char *names = name_gpus(silent);
    finding_explain(report(context, SEVERITY_UNKNOWN, host, "could not tell %s of %s", what, names),
                    "nvidia-smi says %s", gpu_failure(silent->pdata[0], field));
}
