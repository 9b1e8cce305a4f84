/* Which of the launcher's variables reach the ranks. docs/environment.md repeats these lists. */
#include "base/argv.h"
#include "base/environment.h"
#include "mpi-glue/variables.h"

#include <stdlib.h>
#include <string.h>

/* These would tell a rank that it has a place in some other job. */
static const char of_another_launch[] =
    "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE NODE_RANK ROLE_* "
    "MASTER_ADDR MASTER_PORT TORCHELASTIC_* "
    "HOROVOD_RANK HOROVOD_SIZE HOROVOD_LOCAL_* HOROVOD_CROSS_* HOROVOD_HOSTNAME HOROVOD_ELASTIC "
    "HOROVOD_GLOO_RENDEZVOUS_* _HOROVOD_SECRET_KEY "
    "OMPI_COMM_WORLD_* OMPI_UNIVERSE_SIZE OMPI_MCA_ess* OMPI_MCA_orte_*_uri "
    "OMPI_MCA_orte_*_session_dir PMI_* PMIX_RANK PMIX_ID PMIX_NAMESPACE PMIX_SERVER_* "
    "PMIX_DSTORE_* PMIX_HOSTNAME MPI_LOCAL* HYDI_* "
    "SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_NTASKS* SLURM_NPROCS SLURM_GTIDS "
    "SLURM_TASK_PID SLURM_STEP* "
    "GPURUN_NODE GPURUN_NODE_FOLDER GPURUN_ATTEMPT";

static const char of_this_machine[] =
    "HOME USER LOGNAME USERNAME SHELL MAIL HOSTNAME HOST HOSTTYPE MACHTYPE OSTYPE "
    "PWD OLDPWD SHLVL _ BASH_FUNC_* TMPDIR SSH_* SUDO_* XDG_RUNTIME_DIR XDG_SESSION_* XDG_SEAT "
    "XDG_VTNR DBUS_* DISPLAY WAYLAND_DISPLAY XAUTHORITY TMUX TMUX_PANE STY KRB5CCNAME "
    "GPG_AGENT_INFO GPG_TTY INVOCATION_ID JOURNAL_STREAM NOTIFY_SOCKET "
    "*_VISIBLE_DEVICES* GPU_DEVICE_ORDINAL NCCL_HOSTID SLURMD_NODENAME SLURM_TOPOLOGY_*";

/* These describe installed software, and an image has its own. */
static const char of_this_installation[] =
    "PATH LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH PKG_CONFIG_PATH MANPATH PYTHONHOME "
    "VIRTUAL_ENV CONDA_* CUDA_HOME CUDA_PATH CUDA_VERSION CUDNN_VERSION NCCL_VERSION NVIDIA_* "
    "OPAL_PREFIX MPI_HOME LANG LANGUAGE LC_* BASH_ENV ENV";

/* A container gets these only if its image does not set them. */
static const char image_wins[] = "PYTHONPATH";

static char *name_of(const char *entry)
{
    return g_strndup(entry, strcspn(entry, "="));
}

static bool is_withheld(const Forwarding *forwarding, const char *name)
{
    for (unsigned i = 0; forwarding->withheld && i < forwarding->withheld->len; i++) {
        if (g_pattern_match_simple(forwarding->withheld->pdata[i], name))
            return true;
    }
    return false;
}

static bool is_forwarded(const Forwarding *forwarding, Venue venue, const char *name)
{
    if (!*name || is_withheld(forwarding, name))
        return false;
    if (word_matches(name, of_another_launch))
        return forwarding->user_sets_torch_env &&
               word_matches(name, "MASTER_ADDR MASTER_PORT WORLD_SIZE");
    if (venue == VENUE_THIS_MACHINE)
        return true;
    return !word_matches(name, of_this_machine) &&
           (venue != VENUE_CONTAINER || !word_matches(name, of_this_installation));
}

char **variables_forward(const Forwarding *forwarding, Venue venue, char **own)
{
    GPtrArray *kept = argv_new();
    for (; own && *own; own++) {
        g_autofree char *name = name_of(*own);
        if (venue == VENUE_THIS_MACHINE ? is_forwarded(forwarding, venue, name)
                                        : !word_matches(name, of_another_launch))
            argv_add(kept, *own, NULL);
    }
    g_auto(GStrv) kept_entries = argv_finish(kept);
    Environment *environment = environment_new(kept_entries);

    for (char **entry = forwarding->launcher; entry && *entry; entry++) {
        g_autofree char *name = name_of(*entry);
        const char *equals = strchr(*entry, '=');
        bool overwrite = venue != VENUE_CONTAINER || !word_matches(name, image_wins);
        if (equals && is_forwarded(forwarding, venue, name))
            environment_set(environment, name, equals + 1, overwrite);
    }

    if (forwarding->given) {
        GHashTableIter given;
        g_hash_table_iter_init(&given, forwarding->given);
        for (void *name, *value; g_hash_table_iter_next(&given, &name, &value);)
            environment_set(environment, name, value, true);
    }
    return environment_finish(environment);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char **variables_forwarded_names(const Forwarding *forwarding, Venue venue)
{
    GPtrArray *names = argv_new();
    for (char **entry = forwarding->launcher; entry && *entry; entry++) {
        g_autofree char *name = name_of(*entry);
        if (strchr(*entry, '=') && is_forwarded(forwarding, venue, name))
            argv_add(names, name, NULL);
    }
    g_ptr_array_sort(names, compare_names);
    return argv_finish(names);
}

char **variables_add_from_mpirun(char **environment, char **daemon, char **arrived)
{
    /* A shell stands between the daemon and the rank. */
    static const char not_from_mpirun[] =
        "PWD OLDPWD SHLVL _ IFS OPTIND OPTERR PPID LINENO PS1 PS2 PS4 BASH* SHELLOPTS RANDOM "
        "SECONDS GPURUN_NODE GPURUN_NODE_FOLDER";

    g_autoptr(Environment) before = environment_new(daemon);
    Environment *result = environment_new(environment);
    g_strfreev(environment);
    for (; arrived && *arrived; arrived++) {
        g_autofree char *name = name_of(*arrived);
        const char *equals = strchr(*arrived, '=');
        if (equals && *name && g_strcmp0(environment_get(before, name), equals + 1) != 0 &&
            !word_matches(name, not_from_mpirun))
            environment_set(result, name, equals + 1, true);
    }
    return environment_finish(result);
}
