/* The variables that tell a rank its place in the job. */
#include "mpi-glue/variables.h"

#include <string.h>

typedef struct {
    char **entries;
    const Forwarding *forwarding;
} RankVariables;

static bool is_given(const RankVariables *environment, const char *name)
{
    GHashTable *given = environment->forwarding->given;
    return given && g_hash_table_contains(given, name);
}

/* Replaces an inherited value, though not one that the user gave for this job. */
static void set(RankVariables *environment, const char *name, const char *value)
{
    if (value && !is_given(environment, name))
        environment->entries = g_environ_setenv(environment->entries, name, value, TRUE);
}

static void set_number(RankVariables *environment, const char *name, unsigned number)
{
    g_autofree char *value = g_strdup_printf("%u", number);
    set(environment, name, value);
}

static void set_default(RankVariables *environment, const char *name, const char *value)
{
    if (value)
        environment->entries = g_environ_setenv(environment->entries, name, value, FALSE);
}

static char *first_interface(const RankPlace *place)
{
    const char *names = place->interfaces;
    return names ? g_strndup(names, strcspn(names, ",")) : NULL;
}

static void set_for_nccl(RankVariables *environment, const RankPlace *place)
{
    if (!place->interfaces)
        return;
    /* Without the =, eth1 would also match eth10. */
    g_autofree char *exact = g_strconcat("=", place->interfaces, NULL);
    set_default(environment, "NCCL_SOCKET_IFNAME", exact);
}

static void set_for_torch(RankVariables *environment, const RankPlace *place)
{
    set_number(environment, "RANK", place->rank);
    set_number(environment, "WORLD_SIZE", place->rank_count);
    set_number(environment, "LOCAL_RANK", place->placement.local_rank);
    set_number(environment, "LOCAL_WORLD_SIZE", place->placement.local_size);
    set_number(environment, "GROUP_RANK", place->placement.host);
    set_number(environment, "GROUP_WORLD_SIZE", place->host_count);
    set(environment, "MASTER_ADDR", place->master_address);
    set_number(environment, "MASTER_PORT", place->master_port);
    set_default(environment, "GLOO_SOCKET_IFNAME", place->interfaces);
}

static void set_for_horovod_gloo(RankVariables *environment, const RankPlace *place)
{
    set(environment, "HOROVOD_HOSTNAME", place->host);
    set_number(environment, "HOROVOD_RANK", place->rank);
    set_number(environment, "HOROVOD_SIZE", place->rank_count);
    set_number(environment, "HOROVOD_LOCAL_RANK", place->placement.local_rank);
    set_number(environment, "HOROVOD_LOCAL_SIZE", place->placement.local_size);
    set_number(environment, "HOROVOD_CROSS_RANK", place->placement.cross_rank);
    set_number(environment, "HOROVOD_CROSS_SIZE", place->placement.cross_size);
    set(environment, "HOROVOD_GLOO_RENDEZVOUS_ADDR", place->store_address);
    set_number(environment, "HOROVOD_GLOO_RENDEZVOUS_PORT", place->store_port);
    g_autofree char *interface = first_interface(place);
    set_default(environment, "HOROVOD_GLOO_IFACE", interface);
    if (place->under_mpirun && !place->gloo)
        return;
    /* With no mpirun, a Horovod that chose MPI would train alone on every rank. */
    set(environment, "HOROVOD_CONTROLLER", "gloo");
    set(environment, "HOROVOD_CPU_OPERATIONS", "gloo");
}

static char **visible_gpus(const RankVariables *environment, const RankPlace *place)
{
    const char *list = g_environ_getenv(environment->entries, "CUDA_VISIBLE_DEVICES");
    if (list)
        return g_strsplit(list, ",", -1);
    char **gpus = g_new0(char *, place->gpu_count + 1);
    for (unsigned gpu = 0; gpu < place->gpu_count; gpu++)
        gpus[gpu] = g_strdup_printf("%u", gpu);
    return gpus;
}

/* A script takes the GPU that has its local rank's number, and CUDA refuses a list that repeats a
 * GPU. So ranks that share see only their own, as device 0. */
static void share_gpus(RankVariables *environment, const RankPlace *place)
{
    g_auto(GStrv) gpus = visible_gpus(environment, place);
    unsigned count = g_strv_length(gpus);
    if (count > 0) {
        const char *own = gpus[place->placement.local_rank / place->ranks_per_gpu % count];
        environment->entries =
            g_environ_setenv(environment->entries, "CUDA_VISIBLE_DEVICES", own, TRUE);
    }
    /* NCCL refuses two ranks of one host on a GPU, so each rank passes for a host. */
    g_autofree char *identity = g_strdup_printf("gpurun-rank-%u", place->rank);
    set(environment, "NCCL_HOSTID", identity);
}

static void set_gpus(RankVariables *environment, const RankPlace *place)
{
    if (place->gpus) {
        environment->entries =
            g_environ_setenv(environment->entries, "CUDA_VISIBLE_DEVICES", place->gpus, TRUE);
        /* People take GPU numbers from nvidia-smi, and CUDA's own order is fastest first. */
        set_default(environment, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    }
    if (place->ranks_per_gpu > 1)
        share_gpus(environment, place);
}

char **variables_place_rank(char **environment, const RankPlace *place,
                            const Forwarding *forwarding)
{
    RankVariables rank = {environment, forwarding};
    set_number(&rank, "GPURUN_ATTEMPT", place->attempt);
    /* Python holds back what it writes to a pipe. */
    set_default(&rank, "PYTHONUNBUFFERED", "1");
    set_for_nccl(&rank, place);
    set_gpus(&rank, place);
    if (place->master_port)
        set_for_torch(&rank, place);
    if (place->store_port)
        set_for_horovod_gloo(&rank, place);
    return rank.entries;
}
