/* Whether the ranks will each find a GPU to themselves. */
#include "base/argv.h"
#include "base/match.h"
#include "launcher/checks/devices.h"
#include "launcher/checks/judges.h"

#include <string.h>

enum {
    MAX_LISTED = 3,
};

static bool has_chosen_mig(const Member *member)
{
    return chosen_gpus(member) && strstr(chosen_gpus(member), "MIG-");
}

/* gpu.driver speaks for a host that has GPUs and does not show them. */
static bool is_countable(const Inquiry *inquiry, const Member *member)
{
    if (has_gpus(member))
        return !has_gpu_error(inquiry, member) && !has_chosen_mig(member);
    return wants_gpus(member) && fleet_has_gpus(inquiry) &&
           !member->health->answers[LOOK_GPUS].output && !has_gpu_error(inquiry, member) &&
           count_pci_devices(member, PCI_DISPLAY, "nvidia") == 0;
}

void judge_gpu_count(const Inquiry *inquiry, const Member *member)
{
    g_autoptr(GPtrArray) gpus = visible_gpus(member);
    unsigned ranks = lineup_ranks_on(inquiry->lineup, member);
    unsigned room = gpus->len * inquiry->spec->ranks_per_gpu;
    if (ranks <= room || !is_countable(inquiry, member))
        return;
    Finding *finding =
        blame(inquiry, SEVERITY_ERROR, member, "has %u GPU%s%s for %u rank%s", gpus->len,
              PLURAL(gpus->len), member_place(member), ranks, PLURAL(ranks));
    if (gpus->len < member->health->gpus->len)
        finding_explain(finding, "--gpus or CUDA_VISIBLE_DEVICES leaves that many of its %u.",
                        member->health->gpus->len);
    if (gpus->len == 0)
        finding_advise(finding, "%s",
                       has_gpus(member)
                           ? "choose among the numbers that `nvidia-smi -L` shows on " FINDING_HOST
                           : "install a GPU and its driver in " FINDING_HOST
                             ", or leave it out with --exclude");
    else
        finding_advise(finding,
                       "give it no more slots than that (" FINDING_HOST ":%u), or share GPUs with "
                       "--ranks-per-gpu;\n" ADVICE_FOR_CPUS,
                       room);
}

static char *unstated_count_of(const Member *member, const void *context)
{
    (void)context;
    return has_gpus(member) && !member->connection.host->slots
               ? g_strdup_printf("%u", member->health->gpus->len)
               : NULL;
}

/* Its slots would shrink to fit. Half as many is more likely another kind of server. */
void judge_missing_gpus(const Inquiry *inquiry)
{
    g_autoptr(GPtrArray) oddities =
        inquiry_compare(inquiry, unstated_count_of, NULL, TIE_TO_GREATEST);
    for (unsigned i = 0; i < oddities->len; i++) {
        const Oddity *odd = oddities->pdata[i];
        if (oddity_is_lower(odd) && 2 * leading_number(odd->own) > leading_number(odd->usual) &&
            !has_gpu_error(inquiry, odd->member))
            finding_advise(blame(inquiry, SEVERITY_WARNING, odd->member, "has %s GPUs, where %s %s",
                                 odd->own, odd->others_have, odd->usual),
                           "if one is gone, `dmesg | grep NVRM` on " FINDING_HOST
                           " shows why; else give its slots: " FINDING_HOST ":%s",
                           odd->own);
    }
}

void judge_shared_gpus(const Inquiry *inquiry)
{
    if (inquiry->spec->ranks_per_gpu == 1)
        return;
    Finding *finding = findings_add(inquiry->findings, SEVERITY_WARNING, inquiry->id, NULL,
                                    "%u ranks share each GPU, but NCCL itself wants one rank a GPU",
                                    inquiry->spec->ranks_per_gpu);
    finding_explain(finding,
                    "Each rank sees only its own GPU, as device 0. To NCCL it passes for a "
                    "host of its own,\nso its traffic takes the network, which is slow.");
    finding_advise(finding, "for full speed, leave out --ranks-per-gpu");
}

static void explain_use(Finding *finding, const Gpu *gpu)
{
    g_autoptr(GPtrArray) users = argv_new();
    for (unsigned i = 0; i < gpu->processes->len; i++) {
        const GpuProcess *process = &g_array_index(gpu->processes, GpuProcess, i);
        argv_add_printf(users, "%s (%s%spid %u)", process->name, process->user ? process->user : "",
                        process->user ? ", " : "", process->pid);
    }
    g_autofree char *list = list_some(users, MAX_LISTED);
    g_autofree char *used = format_bytes(MAX(gpu_number(gpu, GPU_USED_MIB), 0) * MIB);
    g_autofree char *total = format_bytes(MAX(gpu_number(gpu, GPU_TOTAL_MIB), 0) * MIB);
    finding_explain_more(finding, "GPU %s: %s of %s used%s%s", gpu->fields[GPU_INDEX], used, total,
                         users->len ? " by " : "", list);
}

static void blame_use(Finding *finding, const GPtrArray *gpus)
{
    for (unsigned i = 0; i < gpus->len; i++)
        explain_use(finding, gpus->pdata[i]);
    finding_advise(finding, "end what runs there, choose other GPUs with --gpus, or leave the "
                            "host out with --exclude " FINDING_HOST);
}

/* --min-free-vram says how much use is too much, so gpu.memory then speaks instead. */
void judge_busy_gpus(const Inquiry *inquiry, const Member *member)
{
    if (inquiry->spec->min_free_vram)
        return;
    g_autoptr(GPtrArray) gpus = used_gpus(inquiry, member);
    for (unsigned i = gpus->len; i-- > 0;) {
        if (!gpu_is_busy(gpus->pdata[i]))
            g_ptr_array_remove_index(gpus, i);
    }
    g_autofree char *names = name_gpus(gpus);
    if (gpus->len > 0)
        blame_use(blame(inquiry, SEVERITY_WARNING, member, "has %s in use", names), gpus);
    blame_unreadable(inquiry, member, GPU_USED_MIB, "the memory in use");
}

void judge_free_vram(const Inquiry *inquiry, const Member *member)
{
    unsigned wanted = inquiry->spec->min_free_vram;
    if (!wanted || !wants_gpus(member) || has_gpu_error(inquiry, member))
        return;
    g_autoptr(GPtrArray) gpus = used_gpus(inquiry, member);
    if (gpus->len == 0 && !has_chosen_mig(member) &&
        count_pci_devices(member, PCI_DISPLAY, "nvidia") == 0) {
        finding_advise(blame(inquiry, SEVERITY_ERROR, member, "has no GPU for --min-free-vram"),
                       "leave out that option, or the host");
        return;
    }
    bool is_known = gpus->len > 0;
    for (unsigned i = gpus->len; i-- > 0;) {
        double available = gpu_number(gpus->pdata[i], GPU_FREE_MIB);
        is_known = is_known && available >= 0;
        if (available < 0 || available >= wanted)
            g_ptr_array_remove_index(gpus, i);
    }
    g_autofree char *names = name_gpus(gpus), *size = format_bytes(wanted * MIB);
    double total = gpus->len > 0 ? gpu_number(gpus->pdata[0], GPU_TOTAL_MIB) : -1;
    if (total > 0 && total < wanted)
        finding_advise(
            blame(inquiry, SEVERITY_ERROR, member, "has less than %s in all on %s", size, names),
            "lower --min-free-vram below %.0fM, or choose hosts with larger GPUs", total);
    else if (gpus->len > 0)
        blame_use(
            blame(inquiry, SEVERITY_ERROR, member, "has less than %s free on %s", size, names),
            gpus);
    else if (!is_known)
        blame_unanswered(inquiry, member, "how much GPU memory is free", LOOK_GPUS);
}

void judge_mig(const Inquiry *inquiry, const Member *member)
{
    g_autoptr(GPtrArray) gpus = used_gpus(inquiry, member);
    for (unsigned i = gpus->len; i-- > 0;) {
        if (g_strcmp0(gpu_text(gpus->pdata[i], GPU_MIG_MODE), "Enabled") != 0)
            g_ptr_array_remove_index(gpus, i);
    }
    blame_unreadable(inquiry, member, GPU_MIG_MODE, "the MIG mode");
    if (gpus->len == 0)
        return;
    g_autofree char *names = name_gpus(gpus);
    Finding *finding =
        blame(inquiry, inquiry->lineup->rank_count == 1 ? SEVERITY_WARNING : SEVERITY_ERROR, member,
              "has MIG turned on for %s", names);
    finding_explain(finding, "A process then sees one slice and no other GPU.");
    finding_advise(finding, "on " FINDING_HOST ": sudo nvidia-smi -mig 0; or choose slices by "
                            "their UUIDs with --gpus");
}
