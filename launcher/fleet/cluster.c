#include "launcher/fleet/cluster.h"

#include "hostfile/hostset.h"
#include "launcher/fleet/census.h"
#include "launcher/fleet/heartbeat.h"
#include "launcher/transport/container/container.h"
#include "launcher/transport/container/sshd.h"
#include "launcher/view/console.h"

enum {
    PROGRESS_MILLISECONDS = 500,
    CALLS_A_LOGGED_LINE = 120,
    HANGING_SECONDS = 2,
};

static void free_member(void *data)
{
    Member *member = data;
    g_ptr_array_unref(member->rank_helpers);
    g_ptr_array_unref(member->findings);
    facts_free(member->facts);
    health_free(member->health);
    g_strfreev(member->jobs);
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

Cluster *cluster_new(const JobSpec *spec, GPtrArray *hosts)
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
        *member = (Member){cluster,           i,
                           host->name,        {spec, host, &member->stage},
                           g_ptr_array_new(), .findings = findings_new()};
        g_ptr_array_add(cluster->members, member);
    }
    heartbeat_start(cluster);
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
    Connection *connection = &member->connection;
    gint64 start = g_get_monotonic_time();
    member->stage = "logging in";
    if (!connection_open(connection, member->findings))
        return false;
    console_trace("%s: reached in %.3f s, %s%s", member->name, seconds_since(start),
                  connection->login ? "with " : "as this machine",
                  connection->login ? login_method(connection->login) : "");
    census_enrol(connection);
    if (!connection->host->container)
        return true;
    start = g_get_monotonic_time();
    member->stage = "entering the container";
    bool is_worker = member->index > 0 && connection->spec->starts_ranks;
    if (!container_enter(connection, is_worker, member->cluster->hosts->len == 1, member->findings))
        return false;
    if (connection->sshd)
        console_trace("%s: entered %s in %.3f s, through sshd on port %u", member->name,
                      connection->host->container, seconds_since(start),
                      sshd_port(connection->sshd));
    else if (connection->container_helper)
        console_trace("%s: entered %s in %.3f s, through exec", member->name,
                      connection->host->container, seconds_since(start));
    return true;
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
    member->stage = NULL;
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
    member->stage = NULL;
}

char *cluster_pending(const Cluster *cluster)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < cluster->members->len; i++) {
        const char *stage = cluster_member(cluster, i)->stage;
        if (!stage || !g_hash_table_add(told, (char *)stage))
            continue;
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (unsigned j = i; j < cluster->members->len; j++) {
            if (g_strcmp0(cluster_member(cluster, j)->stage, stage) == 0)
                g_ptr_array_add(names, (char *)cluster_member(cluster, j)->name);
        }
        g_autofree char *hosts = hostset_fold(names);
        g_string_append_printf(text, "%s%s (%s)", text->len ? ", " : "", hosts, stage);
    }
    return g_string_free(text, text->len == 0);
}

static gboolean show_progress(void *cluster)
{
    g_autofree char *pending = cluster_pending(cluster);
    g_autofree char *line = pending ? g_strconcat("gpurun: waiting for ", pending, NULL) : NULL;
    console_progress(line);
    /* A log gets a line now and then, since a pull can take minutes. */
    static unsigned calls;
    if (pending && !sink_is_terminal(sink_stderr()) && ++calls % CALLS_A_LOGGED_LINE == 0)
        console_say("waiting for %s", pending);
    return G_SOURCE_CONTINUE;
}

static void collect_findings(const Cluster *cluster, GPtrArray *findings)
{
    for (unsigned i = 0; i < cluster->members->len; i++) {
        Member *member = cluster_member(cluster, i);
        for (unsigned j = 0; j < member->findings->len; j++)
            member->hangs |=
                g_str_equal(((const Finding *)member->findings->pdata[j])->check, "host.stuck");
        findings_move(findings, member->findings);
    }
}

void cluster_for_each(Cluster *cluster, TaskFunction *work, GPtrArray *findings)
{
    guint progress = g_timeout_add(PROGRESS_MILLISECONDS, show_progress, cluster);
    tasks_for_each(cluster->members, work);
    g_source_remove(progress);
    console_progress(NULL);
    collect_findings(cluster, findings);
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

static void close_member(void *data)
{
    Member *member = data;
    member->stage = "cleaning up";
    /* A process that hangs in the kernel cannot be ended, and has cost its deadline already. */
    exam_free(g_steal_pointer(&member->exam));
    Deadline deadline = MIN(member->cluster->closing,
                            member->hangs ? deadline_after(HANGING_SECONDS) : DEADLINE_NEVER);
    if (!connection_close(&member->connection, deadline) && !member->hangs) {
        Finding *finding =
            findings_add(member->findings, SEVERITY_WARNING, "host.cleanup", member->name,
                         "did not confirm that the job's processes have ended");
        finding_explain(finding, "If gpurun's helper there is cut off, it ends them within %g s.",
                        member->cluster->spec->host_timeout);
    }
    member->stage = NULL;
}

void cluster_close(Cluster *cluster, double seconds, GPtrArray *findings)
{
    heartbeat_stop(cluster);
    cluster->closing = deadline_after(seconds);
    tasks_for_each(cluster->members, close_member);
    collect_findings(cluster, findings);
}

void cluster_free(Cluster *cluster)
{
    g_ptr_array_unref(cluster->members);
    g_strfreev(cluster->forwarding.launcher);
    g_ptr_array_unref(cluster->hosts);
    g_free(cluster->subnets);
    g_array_unref(cluster->packet_trials);
    g_free(cluster);
}
