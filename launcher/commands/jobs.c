/* gpurun ps and gpurun stop */
#include "hostfile/groups.h"
#include "hostfile/hostset.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/visit.h"
#include "launcher/fleet/census.h"
#include "launcher/view/console.h"
#include "launcher/view/table.h"

#include <string.h>

/* NULL for ps. The name of a job's container will do for its id. */
static const char *id_to_end(const JobSpec *spec)
{
    const char *word = spec->command[0];
    return word && g_str_has_prefix(word, JOB_CONTAINER_PREFIX)
               ? word + strlen(JOB_CONTAINER_PREFIX)
               : word;
}

static void take_census(void *data)
{
    Member *member = data;
    const JobSpec *spec = member->cluster->spec;
    member->stage = "logging in";
    if (connection_open(&member->connection, member->findings))
        member->jobs = census_take(&member->connection, id_to_end(spec), member->findings);
    member->stage = NULL;
}

/* By record. A job whose helper is gone from one host and not from another has two. */
static HostGroups *group_jobs(const Cluster *cluster)
{
    HostGroups *groups = host_groups_new();
    for (unsigned i = 0; i < cluster->members->len; i++) {
        const Member *member = cluster_member(cluster, i);
        for (char **record = member->jobs; record && *record; record++)
            host_groups_add(groups, *record, member->name);
    }
    return groups;
}

static json_t *pack_job(char **fields, const GPtrArray *hosts)
{
    json_t *names = json_array();
    for (unsigned i = 0; i < hosts->len; i++)
        json_array_append_new(names, json_string(hosts->pdata[i]));
    bool runs = !g_str_equal(fields[RECORD_STARTED], RECORD_UNKNOWN);
    return json_pack("{ss ss? ss? ss? so}", "id", fields[RECORD_ID], "started",
                     runs ? fields[RECORD_STARTED] : NULL, "launcher",
                     runs ? fields[RECORD_LAUNCHER] : NULL, "command",
                     runs ? fields[RECORD_COMMAND] : NULL, "hosts", names);
}

static void report(Visit *visit, const HostGroups *groups)
{
    json_t *jobs = json_array();
    json_object_set_new(visit->measured, "jobs", jobs);
    g_autoptr(GString) rows = g_string_new("JOB\tSTARTED\tFROM\tHOSTS\tCOMMAND");
    for (unsigned i = 0; i < groups->len; i++) {
        const HostGroup *group = groups->pdata[i];
        g_auto(GStrv) fields = g_strsplit(group->value, "\t", RECORD_FIELD_COUNT);
        g_autofree char *hosts = hostset_fold(group->hosts);
        json_array_append_new(jobs, pack_job(fields, group->hosts));
        g_string_append_printf(rows, "\n%s\t%s\t%s\t%s\t%s", fields[RECORD_ID],
                               fields[RECORD_STARTED], fields[RECORD_LAUNCHER], hosts,
                               fields[RECORD_COMMAND]);
        if (visit->spec->subcommand == SUBCOMMAND_STOP)
            console_say("stopped %s on %s", fields[RECORD_ID], hosts);
    }
    g_autofree char *table = table_align(rows->str);
    if (visit->spec->subcommand == SUBCOMMAND_PS)
        console_print(records_sink_for_words(visit->spec), "%s", table);
}

static void report_no_such_job(Visit *visit)
{
    Finding *finding =
        findings_add(visit->findings, SEVERITY_ERROR, "job.unknown", NULL,
                     "this user has no job %s on these hosts", visit->spec->command[0]);
    finding_advise(finding, "gpurun ps, with the same hosts and SSH user, lists the jobs");
}

int command_jobs(const JobSpec *spec)
{
    Visit visit;
    g_autoptr(GError) error = NULL;
    if (visit_begin(&visit, spec, &error)) {
        if (!spec->hosts_given)
            console_say("looking only at this machine; -H or --hostfile gives the hosts");
        visit_each(&visit, take_census);
        visit_leave(&visit, false);
        g_autoptr(HostGroups) groups = group_jobs(visit.cluster);
        report(&visit, groups);
        if (spec->subcommand == SUBCOMMAND_STOP && groups->len == 0 &&
            !findings_have_error(visit.findings))
            report_no_such_job(&visit);
    }
    return visit_end(&visit, findings_have_error(visit.findings) ? STATUS_ERROR_FOUND : 0, error);
}
