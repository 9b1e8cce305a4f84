#include "launcher/plan/standalone.h"

#include "base/argv.h"

#include <string.h>

static char *nccl_interfaces(const MpiJob *job)
{
    g_autoptr(GPtrArray) names = argv_new();
    for (unsigned i = 0; i < job->host_count; i++) {
        g_auto(GStrv) own = g_strsplit(job->hosts[i].interfaces, ",", -1);
        for (char **name = own; *name; name++) {
            if (!g_ptr_array_find_with_equal_func(names, *name, g_str_equal, NULL))
                argv_add(names, *name, NULL);
        }
    }
    g_ptr_array_add(names, NULL);
    return g_strjoinv(",", (char **)names->pdata);
}

/* A value that the user gave may be a secret, so only the tuning variables' are written out. */
static void add_given(const Forwarding *forwarding, GPtrArray *exported, GPtrArray *assigned,
                      GPtrArray *findings)
{
    for (unsigned i = exported->len; i-- > 0;) {
        if (g_hash_table_contains(forwarding->given, exported->pdata[i]))
            g_ptr_array_remove_index(exported, i);
    }
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(forwarding->given), (GCompareFunc)strcmp);
    for (const GList *each = names; each; each = each->next) {
        const char *name = each->data, *value = g_hash_table_lookup(forwarding->given, name);
        if (word_matches(name, "HOROVOD_* NCCL_*") &&
            !word_matches(name, "*SECRET* *TOKEN* *PASS* *_KEY*")) {
            argv_add_printf(assigned, "%s=%s", name, value);
            continue;
        }
        argv_add(exported, name, NULL);
        if (g_strcmp0(g_environ_getenv(forwarding->launcher, name), value) != 0)
            findings_add(findings, SEVERITY_NOTE, "dry-run.variable", NULL,
                         "export %s before you paste the command; its value is not shown", name);
    }
}

static unsigned ssh_port_of(const Connection *connection)
{
    if (!connection->host->container)
        return connection_ssh_port(connection);
    return connection->spec->ssh_port ? connection->spec->ssh_port : SSHD_DEFAULT_PORT;
}

static void note_other_logins(const Cluster *cluster, const Plan *plan, const Connection *usual,
                              GPtrArray *findings)
{
    for (unsigned i = 1; i < plan->job.host_count; i++) {
        const Connection *own = &cluster_member(cluster, i)->connection;
        if (own->host->container)
            findings_add(findings, SEVERITY_NOTE, "dry-run.login", own->host->name,
                         "will need sshd on port %u in %s, and the first host's key",
                         ssh_port_of(own), own->host->container);
        else if (ssh_port_of(own) != ssh_port_of(usual) ||
                 g_strcmp0(own->host->user, usual->host->user) != 0 ||
                 g_strcmp0(own->host->key, usual->host->key) != 0)
            findings_add(findings, SEVERITY_NOTE, "dry-run.login", own->host->name,
                         "has a user, port or key that the command cannot give; use ~/.ssh/config");
    }
}

static void note_chosen_gpus(const Cluster *cluster, const Plan *plan, GPtrArray *findings)
{
    for (unsigned i = 0; i < plan->job.host_count; i++) {
        const Host *host = cluster_member(cluster, i)->connection.host;
        if (host->gpus || cluster->spec->ranks_per_gpu > 1)
            findings_add(findings, SEVERITY_NOTE, "dry-run.gpus", host->name,
                         "will show every GPU to every rank: the command cannot choose among them");
    }
}

char *standalone_command(const Cluster *cluster, const Plan *plan, GPtrArray *findings,
                         GError **error)
{
    const Facts *facts = cluster_member(cluster, 0)->facts;
    const Connection *last = &cluster_member(cluster, plan->job.host_count - 1)->connection;
    bool in_container = last->venue == VENUE_CONTAINER;
    g_auto(GStrv) forwarded = variables_forwarded_names(
        &cluster->forwarding, in_container ? VENUE_CONTAINER : VENUE_HOST);
    GPtrArray *names = argv_new(), *entries = argv_new();
    argv_add_all(names, forwarded);
    if (in_container)
        argv_add(names, "PATH", "LD_LIBRARY_PATH", NULL);
    add_given(&cluster->forwarding, names, entries, findings);
    if (!g_environ_getenv(facts->environment, "NCCL_SOCKET_IFNAME")) {
        g_autofree char *interfaces = nccl_interfaces(&plan->job);
        argv_add_printf(entries, "NCCL_SOCKET_IFNAME==%s", interfaces);
    }
    note_other_logins(cluster, plan, last, findings);
    note_chosen_gpus(cluster, plan, findings);
    if (facts->program->kind == PROGRAM_OTHER && !cluster->spec->no_torch_env)
        findings_add(findings, SEVERITY_NOTE, "dry-run.variable", NULL,
                     "the command cannot set RANK and the rest that torch.distributed needs");

    g_auto(GStrv) exported = argv_finish(names);
    g_auto(GStrv) assigned = argv_finish(entries);
    MpiStandalone standalone = {
        .user = in_container ? NULL : last->host->user,
        .ssh_port = ssh_port_of(last),
        .key = in_container ? NULL : last->host->key,
        .workdir = cluster->spec->workdir ? facts->workdir : NULL,
        .exported = exported,
        .assigned = assigned,
        .program = facts->command,
    };
    g_auto(GStrv) argv =
        plan->mode.mpi->standalone_command(plan->mode.mpi, &plan->job, &standalone, error);
    return argv ? argv_to_shell(argv) : NULL;
}
