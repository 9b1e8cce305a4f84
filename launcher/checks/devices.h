/* Which of a host's GPUs matter to the job. Pure. */
#pragma once

#include "launcher/checks/inquiry.h"

/* False if the user has hidden them all, as for a job on CPUs. */
bool wants_gpus(const Member *member);
/* Whether it wants them, and nvidia-smi lists one. */
bool has_gpus(const Member *member);
bool fleet_has_gpus(const Inquiry *inquiry);

/* What the job's CUDA_VISIBLE_DEVICES will be there; NULL if it is not set. */
const char *chosen_gpus(const Member *member);

/* Arrays of Gpu that do not own them: those that the ranks can see, and the first of these, which
 * they are taken to use. */
GPtrArray *visible_gpus(const Member *member);
GPtrArray *used_gpus(const Inquiry *inquiry, const Member *member);

/* An error in a GPU that the ranks will use is a warning in any other. */
Severity severity_for(const Inquiry *inquiry, const Member *member, const Gpu *gpu);

/* "GPU 3" or "GPUs 0, 1" */
char *name_gpus(const GPtrArray *gpus);

typedef enum {
    PCI_DISPLAY = 0x03,
    PCI_BRIDGE = 0x06,
} PciClass;

/* How many NVIDIA devices of this class have a driver that matches the pattern; "" is none. */
unsigned count_pci_devices(const Member *member, PciClass class, const char *driver);

/* Whether a check of the GPUs has found an error on the member so far. */
bool has_gpu_error(const Inquiry *inquiry, const Member *member);

/* Adds an unknown if a visible GPU fails to give this field. */
void blame_unreadable(const Inquiry *inquiry, const Member *member, GpuField field,
                      const char *what);
