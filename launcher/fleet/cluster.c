#include "launcher/fleet/cluster.h"

static void free_member(void *data)
{
    Member *member = data;
    g_ptr_array_unref(member->findings);
    facts_free(member->facts);
    health_free(member->health);
    g_free(member->address);
    g_free(member->interfaces);
    g_free(member);
}

static unsigned count_needed_hosts(const JobSpec *spec, const GPtrArray *hosts)
{
    if (spec->needs_every_host)
        return hosts->len;
    unsigned count = 0;
    for (unsigned sure = 0; count < hosts->len && sure < spec->rank_count; count++)
        sure += MAX(((const Host *)hosts->pdata[count])->slots, 1);
    return count;
}

Cluster *cluster_new(const JobSpec *spec, GPtrArray *hosts, TransportFactory *make_transport)
{
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){spec,
                         {g_get_environ(), spec->withheld, spec->variables, spec->no_torch_env},
                         g_ptr_array_new_with_free_func(free_member),
                         .hosts = g_ptr_array_ref(hosts),
                         .packet_trials = g_array_new(FALSE, FALSE, sizeof(PacketTrial))};
    for (unsigned i = 0, count = count_needed_hosts(spec, hosts); i < count; i++) {
        const Host *host = hosts->pdata[i];
        Member *member = g_new(Member, 1);
        *member = (Member){cluster, i, host->name, {spec, host}, .findings = findings_new()};
        g_ptr_array_add(cluster->members, member);
    }
    cluster->fleet = fleet_new(spec, make_transport);
    return cluster;
}

Member *cluster_member(const Cluster *cluster, unsigned index)
{
    return cluster->members->pdata[index];
}

unsigned cluster_slots_of(const Cluster *cluster, const Host *host)
{
    for (unsigned i = 0; cluster && i < cluster->members->len; i++) {
        const Member *member = cluster_member(cluster, i);
        if (member->connection.host == host && member->facts)
            return member->facts->slots;
    }
    return host->slots;
}

const char *member_place(const Member *member)
{
    return member->connection.venue == VENUE_CONTAINER ? " in the container" : "";
}

static bool reach(Member *member)
{
    HostRole role = member->index > 0                  ? HOST_WORKER
                    : member->cluster->hosts->len == 1 ? HOST_ALONE
                                                       : HOST_FIRST;
    const Connection *connection =
        fleet_admit(member->cluster->fleet, member->connection.host, role, member->findings);
    if (connection)
        member->connection = *connection;
    return connection;
}

static void survey_member(void *data)
{
    Member *member = data;
    Survey survey = {&member->connection, &member->cluster->forwarding, member->index == 0,
                     member->findings, .workload = &member->cluster->workload};
    if (reach(member))
        facts_gather(&survey);
    if (survey.facts) {
        member->exam = exam_start(&survey, member->cluster->looks);
        if (!facts_complete(&survey)) {
            exam_free(g_steal_pointer(&member->exam));
            facts_free(g_steal_pointer(&survey.facts));
        }
    }
    member->facts = survey.facts;
}

static void examine_member(void *data)
{
    Member *member = data;
    if (!member->exam)
        return;
    member->exam->first_facts = cluster_member(member->cluster, 0)->facts;
    member->exam->interfaces = member->interfaces;
    member->health = exam_finish(member->exam);
    exam_free(g_steal_pointer(&member->exam));
}

typedef struct {
    Cluster *cluster;
    TaskFunction *work;
} MemberWork;

static void work_on_member(const Host *host, GPtrArray *findings, void *data)
{
    const MemberWork *self = data;
    unsigned index = 0;
    g_ptr_array_find(self->cluster->hosts, host, &index);
    Member *member = cluster_member(self->cluster, index);
    self->work(member);
    findings_move(findings, member->findings);
}

void cluster_for_each(Cluster *cluster, TaskFunction *work, GPtrArray *findings)
{
    fleet_for_each(cluster->fleet, &(GPtrArray){cluster->hosts->pdata, cluster->members->len},
                   work_on_member, &(MemberWork){cluster, work}, findings);
}

void cluster_survey(Cluster *cluster, Workload workload, Looks looks, GPtrArray *findings)
{
    cluster->workload = workload;
    cluster->looks = looks;
    cluster_for_each(cluster, survey_member, findings);
}

void cluster_examine(Cluster *cluster, GPtrArray *findings)
{
    cluster_for_each(cluster, examine_member, findings);
}

void cluster_close(Cluster *cluster, double seconds, GPtrArray *findings)
{
    for (unsigned i = 0; i < cluster->members->len; i++) {
        exam_free(g_steal_pointer(&cluster_member(cluster, i)->exam));
        findings_move(findings, cluster_member(cluster, i)->findings);
    }
    fleet_release_all(cluster->fleet, deadline_after(seconds), findings);
}

void cluster_free(Cluster *cluster)
{
    g_ptr_array_unref(cluster->members);
    g_strfreev(cluster->forwarding.launcher);
    g_ptr_array_unref(cluster->hosts);
    fleet_free(cluster->fleet);
    g_free(cluster->subnets);
    g_array_unref(cluster->packet_trials);
    g_free(cluster);
}
