/* What a GPU or its driver has recorded of its own faults. */
#include "base/argv.h"
#include "base/match.h"
#include "launcher/checks/devices.h"
#include "launcher/checks/functions.h"

#include <string.h>

#define RESET "on " FINDING_HOST ": sudo nvidia-smi --gpu-reset -i %s, or reboot"
#define DAY_SECONDS 86400.0

void check_ecc(const CheckContext *context, const HostInfo *host)
{
    report_unreadable(context, host, GPU_ECC_ERRORS, "the ECC errors");
    g_autoptr(GPtrArray) gpus = visible_gpus(host);
    for (unsigned i = 0; i < gpus->len; i++) {
        const Gpu *gpu = gpus->pdata[i];
        double errors = gpu_number(gpu, GPU_ECC_ERRORS);
        if (errors <= 0)
            continue;
        Finding *finding = report(context, severity_for(context, host, gpu), host,
                                  "has had %.0f uncorrected ECC error%s on GPU %s", errors,
                                  PLURAL(errors), gpu->fields[GPU_INDEX]);
        finding_advise(finding, RESET "; if more come, replace the GPU", gpu->fields[GPU_INDEX]);
    }
}

/* Older drivers print 1, and newer ones Yes. */
static bool is_set(const Gpu *gpu, GpuField field)
{
    return gpu_number(gpu, field) > 0 || g_strcmp0(gpu_text(gpu, field), "Yes") == 0;
}

/* Before driver 450 there is no such query, and no GPU that remaps rows. */
static bool lacks_remap_answer(const HostInfo *host, const Gpu *gpu)
{
    return host->health->answers[PROBE_REMAPS].trouble && !gpu->fields[GPU_REMAP_PENDING] &&
           gpu_number(gpu, GPU_DRIVER) >= 450 && gpu_number(gpu, GPU_ECC_ERRORS) >= 0 &&
           !gpu_text(gpu, GPU_RETIREMENT_PENDING);
}

void check_remaps(const CheckContext *context, const HostInfo *host)
{
    g_autoptr(GPtrArray) gpus = visible_gpus(host);
    report_unreadable(context, host, GPU_REMAP_PENDING, "the row remaps");
    if (gpus->len > 0 && lacks_remap_answer(host, gpus->pdata[0]) && !has_gpu_error(context, host))
        report_unanswered(context, host, "the row remaps", PROBE_REMAPS);
    for (unsigned i = 0; i < gpus->len; i++) {
        const Gpu *gpu = gpus->pdata[i];
        const char *index = gpu->fields[GPU_INDEX];
        if (is_set(gpu, GPU_REMAP_FAILED)) {
            finding_advise(report(context, severity_for(context, host, gpu), host,
                                  "has failed to remap a bad row of memory on GPU %s", index),
                           "replace that GPU; until then, leave it out with --gpus");
        } else if ((is_set(gpu, GPU_REMAP_PENDING) || is_set(gpu, GPU_RETIREMENT_PENDING)) &&
                   gpu_number(gpu, GPU_ECC_ERRORS) <= 0) {
            /* After an ECC error, the reset that gpu.ecc asks for does this too. */
            finding_advise(report(context, SEVERITY_WARNING, host,
                                  "has bad memory on GPU %s that waits to be remapped", index),
                           RESET, index);
        }
    }
}

/* Those that public health checkers agree on, and three that NVIDIA's catalog says need a reset.
 * Most others are a program's own mistakes. */
static bool is_fatal(const char *xid)
{
    return xid && word_matches(xid, "48 62 63 64 68 69 74 79 81 95 119 120 140 143");
}

void check_xids(const CheckContext *context, const HostInfo *host)
{
    if (!host->facts->wants_gpus || !host->health->answers[PROBE_KERNEL_LOG].output)
        return;
    const char *log = readings_text(host->health->outside, "log=" HEALTH_XID);
    if (!log && has_gpus(host))
        finding_advise(report(context, SEVERITY_UNKNOWN, host,
                              "does not let this user read the kernel's log, where Xids go"),
                       "check as root, or on " FINDING_HOST
                       ": sudo sysctl kernel.dmesg_restrict=0");
    g_auto(GStrv) records = g_strsplit(log ? log : "", "\n", -1);
    for (unsigned i = g_strv_length(records); i-- > 0;) {
        /* "level,number,microseconds,flags;NVRM: Xid (PCI:0000:3b:00): 79, pid=..." */
        g_autofree char *xid = text_match(records[i], "Xid \\([^)]*\\): (\\d+),");
        g_autofree char *device = text_match(records[i], "Xid \\((?:PCI:)?([^)]*)\\)");
        if (!is_fatal(xid))
            continue;
        double age = leading_number(readings_text(host->health->inside, "read=/proc/uptime")) -
                     number_match(records[i], "^\\d+,\\d+,(\\d+)") / G_USEC_PER_SEC;
        Finding *finding =
            report(context, age < DAY_SECONDS ? SEVERITY_ERROR : SEVERITY_WARNING, host,
                   "has logged the fatal Xid %s for the GPU at %s, %.1f hours ago", xid, device,
                   MAX(age, 0) / 3600);
        finding_advise(finding, "reboot " FINDING_HOST ", and look the number up in NVIDIA's Xid "
                                "catalog");
        return;
    }
}

/* NULL for what is no fault, such as being idle or at the power cap. */
static const char *slowdown_of(const Gpu *gpu)
{
    enum {
        IDLE = 0x1,
        HARDWARE = 0x8,
        SOFTWARE_THERMAL = 0x20,
        HARDWARE_THERMAL = 0x40,
        POWER_BRAKE = 0x80,
    };
    const char *text = gpu_text(gpu, GPU_SLOWDOWNS);
    guint64 reasons = text ? g_ascii_strtoull(text, NULL, 16) : 0;
    if (reasons & POWER_BRAKE)
        return "its power supply";
    if ((reasons & HARDWARE_THERMAL) || ((reasons & SOFTWARE_THERMAL) && !(reasons & IDLE)))
        return "heat";
    return reasons & HARDWARE ? "heat or power" : NULL;
}

void check_throttling(const CheckContext *context, const HostInfo *host)
{
    report_unreadable(context, host, GPU_SLOWDOWNS, "the throttling");
    g_autoptr(GPtrArray) gpus = visible_gpus(host);
    for (unsigned i = 0; i < gpus->len; i++) {
        const Gpu *gpu = gpus->pdata[i];
        if (slowdown_of(gpu))
            finding_advise(report(context, SEVERITY_WARNING, host, "has GPU %s slowed by %s",
                                  gpu->fields[GPU_INDEX], slowdown_of(gpu)),
                           "look at the fans, airflow and power supplies of " FINDING_HOST);
    }
}
