/* gpurun --check-build */
#include "hostfile/groups.h"
#include "hostfile/hostset.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/visit.h"
#include "launcher/probe/horovod.h"
#include "launcher/view/console.h"

typedef struct {
    Member *member;
    char *report; /* NULL if the member's findings say why there is none */
} Reply;

static void free_reply(void *data)
{
    Reply *reply = data;
    g_free(reply->report);
    g_free(reply);
}

static void ask(void *data)
{
    Reply *reply = data;
    Member *member = reply->member;
    reply->report = horovod_describe_build(&(Survey){.connection = &member->connection,

                                                     .findings = member->findings,
                                                     .facts = member->facts});
    *member->connection.stage = NULL;
}

static GPtrArray *ask_all(const Cluster *cluster)
{
    GPtrArray *replies = g_ptr_array_new_with_free_func(free_reply);
    for (unsigned i = 0; i < cluster->members->len; i++) {
        if (!cluster_member(cluster, i)->facts)
            continue;
        Reply *reply = g_new(Reply, 1);
        *reply = (Reply){cluster_member(cluster, i)};
        g_ptr_array_add(replies, reply);
    }
    tasks_for_each(replies, ask);
    return replies;
}

/* When every host agrees, this is just what horovodrun prints. */
static void print_reports(const Visit *visit, const GPtrArray *replies)
{
    g_autoptr(HostGroups) groups = host_groups_new();
    for (unsigned i = 0; i < replies->len; i++) {
        const Reply *reply = replies->pdata[i];
        if (reply->report)
            host_groups_add(groups, reply->report, reply->member->name);
    }
    Sink *sink = records_sink_for_words(visit->spec);
    for (unsigned i = 0; i < groups->len; i++) {
        const HostGroup *group = groups->pdata[i];
        g_autofree char *hosts = hostset_fold(group->hosts);
        if (group->hosts->len < visit->cluster->members->len)
            console_print(sink, "%sOn %s:\n", i ? "\n" : "", hosts);
        console_print(sink, "%s", group->value);
    }
}

int command_check_build(const JobSpec *spec)
{
    Visit visit;
    g_autoptr(GError) error = NULL;
    if (visit_begin(&visit, spec, &error)) {
        /* So that the hosts get the PATH that a Python job would. */
        char **command = spec->command[0] ? spec->command : (char *[]){"python", NULL};
        visit_survey(&visit, (Workload){command, spec->controller, .gpus_per_slot = 1});
        g_autoptr(GPtrArray) replies = ask_all(visit.cluster);
        visit_leave(&visit, false);
        print_reports(&visit, replies);
    }
    return visit_end(&visit, findings_have_error(visit.findings) ? STATUS_ERROR_FOUND : 0, error);
}
