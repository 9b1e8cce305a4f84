/* MPICH's Hydra. */
#include "base/argv.h"
#include "mpi-glue/modules.h"
#include "mpi-glue/user_options.h"

#include <string.h>

#define DAEMON "hydra_pmi_proxy"
#define VARIABLE_OPTIONS "genv env"
#define LOW_PORT "FI_TCP_PORT_LOW_RANGE"
#define HIGH_PORT "FI_TCP_PORT_HIGH_RANGE"

enum {
    /* Hydra and gpurun's store may hold some of a rank's. */
    LEAST_OWN_PORTS = 4,
};

static const Reserved reserved_options[] = {
    {"f hostfile machinefile machine machines host hosts hostlist skip-launch-node", ADVICE_HOSTS},
    {"n np", ADVICE_RANKS},
    {"launcher launcher-exec bootstrap bootstrap-exec rmk", ADVICE_LOGIN},
    {"configfile", ADVICE_PROGRAM},
    {"wdir", ADVICE_WORKDIR},
    {"outfile* errfile* prepend-pattern", ADVICE_OUTPUT},
    {"genvall genvnone genvlist envall envnone envlist l prepend-rank *-hostname-propagation",
     NULL},
    {NULL},
};

static bool recognises(const char *version_output)
{
    return strstr(version_output, "HYDRA build details");
}

/* Hydra looks every name up to see whether it is this machine, and an address needs no name
 * server. These are reserved ones, and nothing connects to them. */
static char *alias(unsigned host)
{
    return g_strdup_printf("240.0.%u.%u", host / 256, host % 256);
}

static void add_ranks(GPtrArray *argv, const MpiJob *job, HostAlias *host_alias)
{
    argv_add(argv, "mpirun", "-np", NULL);
    argv_add_printf(argv, "%u", job->rank_count);
    argv_add(argv, "-hosts", NULL);
    g_ptr_array_add(argv, mpi_host_list(job, host_alias));
    /* Ranks of the ch3 device would listen on the address of their host's name. */
    argv_add(argv, "-disable-hostname-propagation", NULL);
}

static bool user_chose_network(const MpiJob *job)
{
    g_autoptr(GPtrArray) options = user_options_read(job, VARIABLE_OPTIONS);
    return user_options_have(options, "iface localhost");
}

static bool add_network_and_user_options(GPtrArray *argv, const MpiJob *job, GError **error)
{
    if (job->address && !user_chose_network(job))
        argv_add(argv, "-localhost", job->address, NULL);
    g_autoptr(GPtrArray) options = user_options_read(job, VARIABLE_OPTIONS);
    return user_options_add(argv, options, reserved_options, "-", error);
}

static char **command(const Mpi *mpi G_GNUC_UNUSED, const MpiJob *job, const char *agent,
                      char **program, GError **error)
{
    g_autoptr(GPtrArray) argv = argv_new();
    add_ranks(argv, job, alias);
    argv_add(argv, "-rmk", "user", "-launcher", "rsh", "-launcher-exec", agent, "-genvnone", NULL);
    if (!add_network_and_user_options(argv, job, error))
        return NULL;
    /* Hydra fails on a host that lacks mpirun's folder. The ranks go to their own later. */
    argv_add(argv, "-wdir", "/", NULL);
    argv_add_all(argv, program);
    return argv_finish(g_steal_pointer(&argv));
}

static char **set_number(char **environment, const char *name, unsigned number)
{
    g_autofree char *value = g_strdup_printf("%u", number);
    return g_environ_setenv(environment, name, value, FALSE);
}

/* Each of MPICH's devices and libfabric's providers has variables of its own. */
static char **pin_network(const MpiJob *job, const char *interfaces, char **environment)
{
    if (interfaces && !user_chose_network(job)) {
        g_autofree char *first = g_strndup(interfaces, strcspn(interfaces, ","));
        const char *const names[] = {"FI_TCP_IFACE", "FI_SOCKETS_IFACE",
                                     "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            environment = g_environ_setenv(environment, names[i], first, FALSE);
    }
    if (!job->first_port)
        return environment;
    g_autofree char *with_colon = g_strdup_printf("%u:%u", job->first_port, job->last_port);
    g_autofree char *with_dash = g_strdup_printf("%u-%u", job->first_port, job->last_port);
    environment = g_environ_setenv(environment, "MPIR_CVAR_CH3_PORT_RANGE", with_colon, FALSE);
    environment = g_environ_setenv(environment, "UCX_TCP_PORT_RANGE", with_dash, FALSE);
    /* The sockets provider has no port range. */
    environment = g_environ_setenv(environment, "FI_PROVIDER", "^sockets", FALSE);
    environment = set_number(environment, LOW_PORT, job->first_port);
    return set_number(environment, HIGH_PORT, job->last_port);
}

/* libfabric binds at random with SO_REUSEADDR and listens later, so two ranks can take one port. */
static char **give_own_ports(const MpiJob *job, const Placement *placement, char **environment)
{
    unsigned share = (job->last_port - job->first_port + 1) / placement->local_size;
    if (share < LEAST_OWN_PORTS || g_environ_getenv(environment, LOW_PORT) ||
        g_environ_getenv(environment, HIGH_PORT))
        return environment;
    unsigned first = job->first_port + placement->local_rank * share;
    return set_number(set_number(environment, LOW_PORT, first), HIGH_PORT, first + share - 1);
}

static char **rank_environment(const Mpi *mpi G_GNUC_UNUSED, const MpiJob *job,
                               const Placement *placement, char **environment)
{
    return pin_network(job, job->hosts[placement->host].interfaces,
                       give_own_ports(job, placement, environment));
}

static char **daemon_environment(const Mpi *mpi G_GNUC_UNUSED, const MpiJob *job, unsigned host,
                                 char **environment)
{
    (void)host;
    return pin_network(job, NULL, mpi_daemon_environment(job, environment));
}

static char **daemon_command(const Mpi *mpi G_GNUC_UNUSED, const MpiJob *job,
                             char **agent_arguments, unsigned *host)
{
    GPtrArray *argv = mpi_read_agent_call(job, agent_arguments, alias, DAEMON, host);
    return argv ? argv_finish(argv) : NULL;
}

static const char *shared_interfaces(const MpiJob *job)
{
    for (unsigned host = 1; host < job->host_count; host++) {
        if (g_strcmp0(job->hosts[host].interfaces, job->hosts[0].interfaces) != 0)
            return NULL;
    }
    return job->hosts[0].interfaces;
}

static void add_variables(GPtrArray *argv, const MpiJob *job, const MpiStandalone *standalone)
{
    char **exported = standalone->exported;
    if (exported && *exported) {
        argv_add(argv, "-genvlist", NULL);
        g_ptr_array_add(argv, g_strjoinv(",", exported));
    } else {
        argv_add(argv, "-genvnone", NULL);
    }
    g_auto(GStrv) assigned =
        pin_network(job, shared_interfaces(job), g_strdupv(standalone->assigned));
    g_autoptr(GHashTable) is_exported = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **name = exported; name && *name; name++)
        g_hash_table_add(is_exported, *name);
    for (char **entry = assigned; entry && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        if (!g_hash_table_contains(is_exported, name))
            argv_add(argv, "-genv", name, *entry + strlen(name) + 1, NULL);
    }
}

static char **standalone_command(const Mpi *mpi G_GNUC_UNUSED, const MpiJob *job,
                                 const MpiStandalone *standalone, GError **error)
{
    g_autoptr(GPtrArray) argv = argv_new();
    g_autofree char *ssh_arguments = mpi_ssh_arguments(standalone);
    if (ssh_arguments || job->first_port)
        argv_add(argv, "env", NULL);
    if (ssh_arguments)
        argv_add_printf(argv, "HYDRA_LAUNCHER_EXTRA_ARGS=%s", ssh_arguments);
    if (job->first_port)
        argv_add_printf(argv, "MPIR_CVAR_CH3_PORT_RANGE=%u:%u", job->first_port, job->last_port);
    add_ranks(argv, job, NULL);
    argv_add(argv, "-prepend-rank", NULL);
    add_variables(argv, job, standalone);
    if (!add_network_and_user_options(argv, job, error))
        return NULL;
    if (standalone->workdir)
        argv_add(argv, "-wdir", standalone->workdir, NULL);
    mpi_add_standalone_program(argv, standalone->program);
    return argv_finish(g_steal_pointer(&argv));
}

const Mpi mpi_hydra = {
    .name = "MPICH",
    .family = MPI_FAMILY_MPICH,
    .daemon = DAEMON,
    .rank_variable = "PMI_RANK",
    .alias_prefix = "240.0.",
    .alias = alias,
    .recognises = recognises,
    .command = command,
    .standalone_command = standalone_command,
    .daemon_command = daemon_command,
    .daemon_environment = daemon_environment,
    .rank_environment = rank_environment,
};
