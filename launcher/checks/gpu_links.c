/* What joins a host's GPUs: PCIe, NVLink and NVSwitch. Healthy machines often have fewer lanes and
 * links than a GPU could use, so each is compared with the GPUs of its model in the fleet. */
#include "launcher/checks/devices.h"
#include "launcher/checks/judges.h"

#include <string.h>

enum {
    MAX_LANES = 64,
};

static double pcie_width(const Gpu *gpu)
{
    return gpu_number(gpu, GPU_LINK_WIDTH);
}

static double nvlink_count(const Gpu *gpu)
{
    return g_strcmp0(gpu_text(gpu, GPU_MIG_MODE), "Enabled") == 0 ? -1.0 : gpu->active_links;
}

/* The commonest value, and of equals the greatest. Slots are wired alike from host to host, but
 * not within one, so GPUs at this index on the other hosts come first. */
static double usual_value(const Inquiry *inquiry, const Member *owner, const Gpu *like,
                          double (*measure)(const Gpu *))
{
    unsigned in_place[MAX_LANES + 1] = {0}, anywhere[MAX_LANES + 1] = {0}, peers = 0;
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        const GPtrArray *gpus = ((const Member *)inquiry->members->pdata[i])->health->gpus;
        for (unsigned j = 0; gpus->len == owner->health->gpus->len && j < gpus->len; j++) {
            const Gpu *gpu = gpus->pdata[j];
            double value = measure(gpu);
            if (value < 0 || value > MAX_LANES ||
                !g_str_equal(gpu->fields[GPU_MODEL], like->fields[GPU_MODEL]))
                continue;
            bool is_peer = g_str_equal(gpu->fields[GPU_INDEX], like->fields[GPU_INDEX]);
            anywhere[(unsigned)value]++;
            in_place[(unsigned)value] += is_peer;
            peers += is_peer;
        }
    }
    const unsigned *counts = peers > 1 ? in_place : anywhere;
    unsigned usual = 0;
    for (unsigned value = 0; value <= MAX_LANES; value++) {
        if (counts[value] && counts[value] >= counts[usual])
            usual = value;
    }
    return usual;
}

void judge_pcie(const Inquiry *inquiry, const Member *member)
{
    blame_unreadable(inquiry, member, GPU_LINK_WIDTH, "the PCIe width");
    g_autoptr(GPtrArray) gpus = visible_gpus(member);
    g_autoptr(GPtrArray) narrow = g_ptr_array_new();
    for (unsigned i = 0; i < gpus->len; i++) {
        const Gpu *gpu = gpus->pdata[i];
        double width = pcie_width(gpu), usual = usual_value(inquiry, member, gpu, pcie_width);
        if (width > 0 && width < usual)
            finding_advise(blame(inquiry, SEVERITY_WARNING, member,
                                 "has GPU %s on %.0f PCIe lanes, where its like have %.0f",
                                 gpu->fields[GPU_INDEX], width, usual),
                           "reseat that GPU or its riser in " FINDING_HOST);
        else if (width > 0 && width < gpu_number(gpu, GPU_MAX_LINK_WIDTH))
            g_ptr_array_add(narrow, gpus->pdata[i]);
    }
    g_autofree char *names = name_gpus(narrow);
    if (narrow->len > 0)
        finding_explain(blame(inquiry, SEVERITY_NOTE, member,
                              "has %s on fewer PCIe lanes than the model can use", names),
                        "The others are alike, so the slots are probably built that way.");
}

void judge_nvlinks(const Inquiry *inquiry, const Member *member)
{
    const Answer *answer = &member->health->answers[LOOK_NVLINKS];
    g_autoptr(GPtrArray) gpus = visible_gpus(member);
    for (unsigned i = 0; i < gpus->len && !has_gpu_error(inquiry, member); i++) {
        const Gpu *gpu = gpus->pdata[i];
        double count = nvlink_count(gpu), usual = usual_value(inquiry, member, gpu, nvlink_count);
        if (count < 0 || count >= usual)
            continue;
        if (answer->trouble && count == 0 && !strstr(answer->output, "GPU ")) {
            blame_unanswered(inquiry, member, "the state of its NVLinks", LOOK_NVLINKS);
            return;
        }
        /* A bridge joins two cards, which leaves a third without. */
        if (count == 0 && inquiry->members->len == 1 && !strstr(gpu->fields[GPU_MODEL], "SXM"))
            continue;
        finding_advise(blame(inquiry, SEVERITY_WARNING, member,
                             "has %.0f active NVLinks on GPU %s, where its like have %.0f", count,
                             gpu->fields[GPU_INDEX], usual),
                       "reboot " FINDING_HOST "; if `nvidia-smi nvlink --status` still shows them "
                       "inactive, reseat the GPU or its bridge");
    }
}

static bool runs_fabric_manager(const Member *member)
{
    Readings *readings = member->health->outside;
    g_autoptr(GPtrArray) keys = readings_keys(readings, "processes=*");
    for (unsigned i = 0; i < keys->len; i++) {
        if (g_str_has_suffix(g_tree_lookup(readings, keys->pdata[i]), " nv-fabricmanage"))
            return true;
    }
    return false;
}

/* NULL if all is well. From H100 on, each GPU tells; before, only the service's process does. */
static char *find_fabric_fault(const Member *member)
{
    g_autoptr(GPtrArray) gpus = visible_gpus(member);
    bool has_told = false;
    for (unsigned i = 0; i < gpus->len; i++) {
        const Gpu *gpu = gpus->pdata[i];
        const char *state = gpu_text(gpu, GPU_FABRIC_STATE),
                   *status = gpu_text(gpu, GPU_FABRIC_STATUS);
        const char *fault = g_strcmp0(state, "Completed") != 0  ? state
                            : g_strcmp0(status, "Success") != 0 ? status
                                                                : NULL;
        if (fault)
            return g_strdup_printf("The fabric of GPU %s reads: %s.", gpu->fields[GPU_INDEX],
                                   fault);
        has_told |= state != NULL;
    }
    return gpus->len > 0 && !has_told && !runs_fabric_manager(member) &&
                   count_pci_devices(member, PCI_BRIDGE, "nvidia-nvswitch") > 0
               ? g_strdup("No nv-fabricmanager runs.")
               : NULL;
}

void judge_fabric(const Inquiry *inquiry, const Member *member)
{
    const Answer *allreduce = &member->health->answers[LOOK_ALLREDUCE];
    g_autofree char *fault = find_fabric_fault(member);
    /* The service may be out of this user's sight, and CUDA does not start without it. */
    if (!fault || (allreduce->output && allreduce->status == 0))
        return;
    Finding *finding =
        blame(inquiry, SEVERITY_ERROR, member, "has NVSwitches that Fabric Manager has not set up");
    finding_explain(finding, "%s CUDA would fail with error 802.", fault);
    finding_advise(finding, "on " FINDING_HOST ": sudo systemctl restart nvidia-fabricmanager; "
                            "its version must be that of the driver");
}
