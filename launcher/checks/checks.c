#include "launcher/checks/checks.h"

#include "base/text.h"
#include "launcher/checks/judges.h"
#include "launcher/spec/suggest.h"

typedef enum {
    ALWAYS,
    THOROUGH, /* only gpurun check */
} When;

typedef struct {
    const char *id;
    When when;
    const char *summary;
    /* With neither, launcher/network/ judges it while it chooses the network. */
    HostJudge *each;
    FleetJudge *all;
    Looks looks;
    bool is_about_dependency; /* see Finding */
} Check;

#define DEPENDENCY .is_about_dependency = true
#define SYSTEM LOOKS(LOOK_SYSTEM)
#define DISKS LOOKS(LOOK_DISKS)
#define PYTHON LOOKS(LOOK_PYTHON)
#define GPUS (LOOKS(LOOK_GPUS) | SYSTEM)
#define GPU_USERS (GPUS | LOOKS(LOOK_GPU_PROCESSES) | LOOKS(LOOK_GPU_USERS))

// clang-format off
static const Check checks[] = {
    {"net.interface", ALWAYS, "a host lacks the interface, or calls it otherwise"},
    {"net.reach", ALWAYS, "hosts cannot connect to each other"},
    {"net.firewall", ALWAYS, "a host lets only SSH through"},
    {"net.packets", ALWAYS, "a path drops full-size packets", .all = judge_packets},
    {"net.mtu", ALWAYS, "MTUs differ", .all = judge_mtu},
    {"net.speed", ALWAYS, "a link is slower than the rest", .all = judge_link_speed},
    {"net.duplicate", ALWAYS, "one machine is listed twice", judge_duplicate},
    {"net.nccl-interface", ALWAYS, "NCCL_SOCKET_IFNAME matches nothing", judge_nccl_interface},
    {"net.ports", ALWAYS, "--port-range does not confine NCCL or Gloo", .all = judge_port_range},
    {"net.name", THOROUGH, "a name resolves to loopback, or differently",
     .all = judge_names, .looks = LOOKS(LOOK_NAMES)},
    {"net.clock", THOROUGH, "a clock is off", .all = judge_clocks, .looks = LOOKS(LOOK_CLOCK)},
    {"net.errors", THOROUGH, "an interface counts errors",
     judge_error_counters, .looks = LOOKS(LOOK_COUNTERS)},

    {"rdma.port", ALWAYS, "a port is down", .all = judge_rdma_ports, .looks = SYSTEM},
    {"rdma.speed", ALWAYS, "a port is slower than the rest",
     .all = judge_rdma_speed, .looks = SYSTEM},
    {"rdma.access", ALWAYS, "the job cannot open a device", judge_rdma_access, .looks = SYSTEM},
    {"rdma.memlock", ALWAYS, "locked memory is limited", judge_locked_memory, .looks = SYSTEM},
    {"rdma.flaps", THOROUGH, "a link keeps going down", judge_flaps, .looks = SYSTEM},
    {"rdma.gpudirect", THOROUGH, "GPUDirect RDMA is not available",
     judge_gpudirect, .looks = SYSTEM},

    {"job.workdir", ALWAYS, "the job's folder is missing", judge_workdir},
    {"job.program", ALWAYS, "the program is missing", judge_program},
    {"job.script", ALWAYS, "the script is missing", judge_script},
    {"job.script-differs", ALWAYS, "the script differs", .all = judge_script_copies},
    {"job.library", ALWAYS, "a shared library does not load",
     judge_libraries, .looks = LOOKS(LOOK_LIBRARIES), DEPENDENCY},
    {"job.path", ALWAYS, "a path of --require-path is missing",
     judge_required_paths, .looks = LOOKS(LOOK_REQUIRED_PATHS)},
    {"mpi.missing", ALWAYS, "MPI is missing", judge_mpi_daemon,
     .looks = LOOKS(LOOK_MPI_VERSION), DEPENDENCY},
    {"mpi.version", ALWAYS, "MPI is of another version",
     .all = judge_mpi_versions, .looks = LOOKS(LOOK_MPI_VERSION), DEPENDENCY},
    {"mpi.hostname", ALWAYS, "Open MPI cannot work with a hostname", judge_mpi_hostname,
     .looks = SYSTEM, DEPENDENCY},
    {"mpi.program", ALWAYS, "the program was built for another MPI", judge_mpi_program, DEPENDENCY},
    {"mpi.options", ALWAYS, "--mpi-args has no mpirun to go to", .all = judge_mpi_options},
    {"job.import", THOROUGH, "a framework does not load", judge_imports, .looks = PYTHON},
    {"job.versions", THOROUGH, "Python, a framework, Horovod or NCCL differs",
     .all = judge_versions, .looks = PYTHON},
    {"job.horovod", THOROUGH, "Horovod was built for another framework version",
     judge_horovod_build, .looks = PYTHON},
    {"job.sources", THOROUGH, "source files beside the script differ",
     .all = judge_sources, .looks = LOOKS(LOOK_SOURCES)},

    {"image.differs", ALWAYS, "--image names different images", .all = judge_image_copies},
    /* It asks for no look of its own, so that skipping gpu.* keeps nvidia-smi from running. */
    {"image.cuda", ALWAYS, "the image needs a newer driver", judge_image_cuda},

    {"host.shm", ALWAYS, "/dev/shm is small", judge_shm, .looks = DISKS},
    {"host.disk", ALWAYS, "the disk of the job's folder or /tmp is full",
     judge_disks, .looks = DISKS},
    {"host.open-files", ALWAYS, "the open-file limit is low", judge_open_files, .looks = SYSTEM},
    {"host.memory", THOROUGH, "little memory is free", judge_memory, .looks = SYSTEM},
    {"host.system", THOROUGH, "the kernel or the OS differs",
     .all = judge_systems, .looks = SYSTEM},
    {"host.leftovers", THOROUGH, "an earlier job left processes",
     judge_leftovers, .looks = LOOKS(LOOK_PROCESSES)},

    {"gpu.driver", ALWAYS, "the driver is missing, broken or nouveau", judge_driver, .looks = GPUS},
    {"gpu.count", ALWAYS, "there are fewer GPUs than slots",
     judge_gpu_count, judge_missing_gpus, GPUS},
    {"gpu.shared", ALWAYS, "ranks share a GPU", .all = judge_shared_gpus},
    {"gpu.busy", ALWAYS, "a GPU is in use", judge_busy_gpus, .looks = GPU_USERS},
    {"gpu.memory", ALWAYS, "a GPU has less free than --min-free-vram",
     judge_free_vram, .looks = GPU_USERS},
    {"gpu.version", ALWAYS, "drivers differ", .all = judge_driver_versions, .looks = GPUS},
    {"gpu.model", ALWAYS, "GPU models differ", .all = judge_models, .looks = GPUS},
    {"gpu.ecc", ALWAYS, "a GPU has uncorrected ECC errors", judge_ecc, .looks = GPUS},
    {"gpu.remap", ALWAYS, "a row remap is pending or has failed",
     judge_remaps, .looks = GPUS | LOOKS(LOOK_REMAPS)},
    {"gpu.xid", THOROUGH, "the driver logged a fatal Xid",
     judge_xids, .looks = GPUS | LOOKS(LOOK_KERNEL_LOG)},
    {"gpu.throttle", THOROUGH, "heat or power slows a GPU", judge_throttling, .looks = GPUS},
    {"gpu.pcie", THOROUGH, "a GPU's PCIe link is narrow", judge_pcie, .looks = GPUS},
    {"gpu.nvlink", THOROUGH, "an NVLink is down",
     judge_nvlinks, .looks = GPUS | LOOKS(LOOK_NVLINKS)},
    {"gpu.fabric", THOROUGH, "Fabric Manager has not set up the NVSwitches",
     judge_fabric, .looks = GPUS | LOOKS(LOOK_PROCESSES)},
    {"gpu.mig", THOROUGH, "MIG is on", judge_mig, .looks = GPUS},
    {"gpu.cuda", THOROUGH, "the driver is too old for the job's CUDA",
     judge_cuda, .looks = GPUS | PYTHON | LOOKS(LOOK_LIBRARIES)},
    /* Last, as these keep quiet about a host whose GPUs are already known to be at fault. */
    {"gpu.allreduce", THOROUGH, "a real CUDA and NCCL allreduce fails",
     judge_allreduce, .looks = GPU_USERS | LOOKS(LOOK_ALLREDUCE)},
    {"job.gpus", THOROUGH, "the framework does not see the GPUs",
     judge_framework_gpus, .looks = GPUS | PYTHON},
};
// clang-format on

#define END (checks + G_N_ELEMENTS(checks))

static bool validate_pattern(const char *pattern, GError **error)
{
    Suggestion suggestion = {pattern};
    g_autofree char *group = g_strconcat(pattern, ".*", NULL);
    for (const Check *check = checks; check < END; check++) {
        if (g_pattern_match_simple(pattern, check->id))
            return true;
        if (g_pattern_match_simple(group, check->id))
            return input_error_about(error, pattern, "is not a check; did you mean '%s'?", group);
        suggestion_offer(&suggestion, check->id);
    }
    if (suggestion.best)
        return input_error_about(error, pattern, "is not a check; did you mean '%s'?",
                                 suggestion.best);
    return input_error_about(error, pattern,
                             "is not a check that can be skipped; gpurun check --list has those");
}

bool checks_validate(const JobSpec *spec, GError **error)
{
    for (unsigned i = 0; i < spec->skipped_checks->len; i++) {
        if (!validate_pattern(spec->skipped_checks->pdata[i], error))
            return input_error_locate(error, "--skip-check", 0);
    }
    return true;
}

static bool will_run(const Check *check, const JobSpec *spec)
{
    return (check->when == ALWAYS || spec->is_thorough) && !spec_skip_check(spec, check->id);
}

Looks checks_looks(const JobSpec *spec)
{
    Looks looks = 0;
    for (const Check *check = checks; check < END; check++)
        looks |= will_run(check, spec) ? check->looks : 0;
    return looks;
}

/* With no network at all there is nothing to launch over, so that finding stays. */
static void drop_skipped(const Lineup *lineup, const char *id, GPtrArray *findings)
{
    for (unsigned i = findings->len; lineup->cluster->subnets && i-- > 0;) {
        if (g_str_equal(((const Finding *)findings->pdata[i])->check, id))
            g_ptr_array_remove_index(findings, i);
    }
}

void checks_run(const Lineup *lineup, GPtrArray *findings)
{
    const JobSpec *spec = lineup->cluster->spec;
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (unsigned i = 0; i < lineup->members->len; i++) {
        if (((const Member *)lineup->members->pdata[i])->health)
            g_ptr_array_add(members, lineup->members->pdata[i]);
    }
    for (const Check *check = checks; check < END; check++) {
        Inquiry inquiry = {spec, lineup, members, spec->is_thorough, check->id, findings};
        if (!will_run(check, spec)) {
            if (!check->each && !check->all)
                drop_skipped(lineup, check->id, findings);
            continue;
        }
        unsigned first = findings->len;
        if (check->all)
            check->all(&inquiry);
        for (unsigned i = 0; check->each && i < members->len; i++)
            check->each(&inquiry, members->pdata[i]);
        for (unsigned i = first; i < findings->len; i++)
            ((Finding *)findings->pdata[i])->is_about_dependency = check->is_about_dependency;
    }
}

char *checks_list(void)
{
    GString *rows = g_string_new("ID\tWHEN\tFINDS THAT");
    for (const Check *check = checks; check < END; check++)
        g_string_append_printf(rows, "\n%s\t%s\t%s", check->id,
                               check->when == ALWAYS ? "always" : "check", check->summary);
    return g_string_free(rows, FALSE);
}
