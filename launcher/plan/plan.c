#include "launcher/plan/plan.h"

#include "hostfile/groups.h"
#include "hostfile/hostset.h"
#include "hostfile/rankset.h"
#include "hostfile/text.h"
#include "launcher/link/remote.h"
#include "launcher/plan/command.h"

/* 0 if some host's slots are unknown. */
static unsigned count_slots(const Cluster *cluster)
{
    unsigned total = 0;
    for (unsigned i = 0; i < cluster->members->len; i++) {
        const Facts *facts = cluster_member(cluster, i)->facts;
        if (!facts)
            return 0;
        total += facts->slots;
    }
    return total;
}

static GPtrArray *members_taking_part(const Cluster *cluster, unsigned rank_count)
{
    GPtrArray *members = g_ptr_array_new();
    bool takes_all = !rank_count || cluster_needs_every_host(cluster->settings);
    for (unsigned slots = 0;
         members->len < cluster->members->len && (takes_all || slots < rank_count);) {
        Member *member = cluster_member(cluster, members->len);
        g_ptr_array_add(members, member);
        slots += member->facts ? member->facts->slots : 0;
    }
    return members;
}

static void add_hosts(Plan *plan, const GPtrArray *members)
{
    MpiHost *hosts = g_new0(MpiHost, members->len);
    g_autofree unsigned *slots = g_new(unsigned, members->len);
    for (unsigned i = 0; i < members->len; i++) {
        const Member *member = members->pdata[i];
        const Node *node = member->connection.job_node;
        slots[i] = member->facts->slots;
        hosts[i] = (MpiHost){member->name, slots[i], member->interfaces, node->job_folder,
                             *node->shm_folder ? node->shm_folder : NULL};
    }
    plan->job.hosts = hosts;
    plan->job.host_count = members->len;
    plan->seats = placement_fill(slots, members->len, plan->job.rank_count);
}

static void warn_of_shared_gpus(unsigned ranks_per_gpu, GPtrArray *findings)
{
    Finding *finding = findings_add(findings, SEVERITY_WARNING, "gpu.shared", NULL,
                                    "%u ranks share each GPU, but NCCL itself wants one rank a GPU",
                                    ranks_per_gpu);
    finding_explain(finding,
                    "Each rank sees only its own GPU, as device 0. To NCCL it passes for a "
                    "host of its own,\nso its traffic takes the network, which is slow.");
    finding_advise(finding, "for full speed, leave out --ranks-per-gpu");
}

static void note_other_ports(GPtrArray *findings)
{
    Finding *finding = findings_add(findings, SEVERITY_NOTE, "net.ports", NULL,
                                    "NCCL and Gloo listen outside --port-range");
    finding_advise(finding, "if the job uses either and hangs, also open the ports of "
                            "`sysctl net.ipv4.ip_local_port_range` between the hosts");
}

static bool shows_a_rank(const char *output_ranks, unsigned rank_count)
{
    for (unsigned rank = 0; rank < rank_count; rank++) {
        if (rankset_contains(output_ranks, rank))
            return true;
    }
    return false;
}

static bool add_mpirun(Plan *plan, GError **error)
{
    g_autofree char *agent = g_build_filename(plan->job.hosts[0].job_folder, NODE_AGENT, NULL);
    /* The helper's path differs from host to host. */
    char **stand_in = WORDS("/bin/sh", "-c", "exec \"$" NODE_PROGRAM_VARIABLE "\" rank");
    plan->mpirun = plan->mode.mpi->command(&plan->job, agent, stand_in, error);
    return plan->mpirun;
}

Plan *plan_make(const Cluster *cluster, GPtrArray *findings, GError **error)
{
    const Settings *settings = cluster->settings;
    unsigned slots = count_slots(cluster);
    unsigned rank_count = settings->rank_count ? settings->rank_count : slots;
    if (slots && rank_count > slots) {
        input_error(error,
                    "-np %u is more ranks than the hosts' %u slot%s; a host that is given none "
                    "has one for each GPU, or 1. Give the slots as in -H %s:%u",
                    rank_count, slots, slots == 1 ? "" : "s", cluster_member(cluster, 0)->name,
                    (rank_count - 1) / cluster->members->len + 1);
        return NULL;
    }
    if (settings->output_ranks && rank_count && !shows_a_rank(settings->output_ranks, rank_count)) {
        input_error(error, "--output-ranks %s names no rank of this job; its last is %u",
                    settings->output_ranks, rank_count - 1);
        return NULL;
    }
    g_autoptr(GPtrArray) members = members_taking_part(cluster, rank_count);
    for (unsigned i = 0; i < members->len; i++)
        command_judge(members->pdata[i], findings);
    const Member *first = members->pdata[0];
    if (!first->facts)
        return NULL;
    Mode mode = mode_choose(members, rank_count == 1, findings);
    if (findings_have_error(findings))
        return NULL;
    if (!mode.mpi && (settings->mpi_args || settings->binding_args))
        findings_add(findings, SEVERITY_WARNING, "mpi.options", NULL,
                     "--mpi-args and --binding-args do nothing, because this job has no mpirun");
    if (settings->ranks_per_gpu > 1)
        warn_of_shared_gpus(settings->ranks_per_gpu, findings);
    if (settings->port_range.first && members->len > 1)
        note_other_ports(findings);

    g_autoptr(Plan) plan = g_new(Plan, 1);
    *plan = (Plan){mode,
                   {.rank_count = rank_count,
                    .subnets = cluster->subnets,
                    .address = first->address,
                    .first_port = settings->port_range.first,
                    .last_port = settings->port_range.last,
                    .mpi_args = settings->mpi_args,
                    .binding_args = settings->binding_args}};
    add_hosts(plan, members);
    return !mode.mpi || add_mpirun(plan, error) ? g_steal_pointer(&plan) : NULL;
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    g_free((MpiHost *)plan->job.hosts);
    g_array_unref(plan->seats);
    g_strfreev(plan->mpirun);
    g_free(plan);
}

char *plan_describe(const Plan *plan)
{
    const MpiJob *job = &plan->job;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(HostGroups) groups = host_groups_new();
    for (unsigned i = 0; i < job->host_count; i++) {
        g_ptr_array_add(names, (char *)job->hosts[i].name);
        host_groups_add(groups, job->hosts[i].interfaces, job->hosts[i].name);
    }
    g_autofree char *hosts = hostset_fold(names), *interfaces = host_groups_describe(groups);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u rank%s on %s", job->rank_count, job->rank_count == 1 ? "" : "s",
                    hosts);
    if (job->host_count > 1)
        g_string_append_printf(text, " over %s (%s)", job->subnets, interfaces);
    g_string_append_printf(text, ", with %s",
                           plan->mode.mpi    ? plan->mode.mpi->name
                           : plan->mode.gloo ? "Gloo"
                                             : "no MPI");
    return g_string_free(text, FALSE);
}
