/* Where a host's ranks start. */
#include "launcher/facts/survey.h"

static char *wanted_folder(const Settings *settings)
{
    g_autofree char *here = g_get_current_dir();
    const char *given = settings->workdir;
    if (!given)
        return g_steal_pointer(&here);
    return g_path_is_absolute(given) ? g_strdup(given) : g_canonicalize_filename(given, here);
}

static void report_missing(const Survey *survey, const char *wanted, const char *instead)
{
    const Connection *connection = survey->connection;
    const char *name = connection->host->name;
    bool in_container = connection->venue == VENUE_CONTAINER;
    if (connection->settings->workdir) {
        Finding *finding = findings_add(survey->findings, SEVERITY_ERROR, "job.workdir", name,
                                        "has no folder %s%s that this user can enter", wanted,
                                        in_container ? " in the container" : "");
        finding_advise(finding, "correct --workdir, or make or mount the folder on " FINDING_HOST);
    } else if (!in_container && connection->settings->subcommand != SUBCOMMAND_BENCH &&
               connection->settings->command[0]) {
        Finding *finding =
            findings_add(survey->findings, SEVERITY_WARNING, "job.workdir", name,
                         "has no folder %s, so the ranks there start in %s", wanted, instead);
        finding_advise(finding, "copy or mount the folder there, or name another with --workdir");
    }
}

bool survey_workdir(Survey *survey)
{
    const Connection *connection = survey->connection;
    Facts *facts = survey->facts;
    g_autofree char *wanted = wanted_folder(connection->settings);
    g_autoptr(Stream) stat = remote_applet(connection->job_node, "stat", WORDS(wanted));
    if (!survey_wait(survey, stat, "looking for the job's folder"))
        return false;
    const char *own = connection_home(connection)->working_folder;
    bool is_there = remote_path_fact(stat, 0).kind == 'd';
    if (!is_there)
        report_missing(survey, wanted, own);
    facts->workdir = g_strdup(is_there ? wanted : own);
    facts->environment = g_environ_setenv(facts->environment, "PWD", facts->workdir, TRUE);
    return is_there || !connection->settings->workdir;
}
