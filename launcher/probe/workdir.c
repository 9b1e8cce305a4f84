/* Where a host's ranks start. */
#include "launcher/probe/prober.h"

static char *wanted_folder(const JobSpec *spec)
{
    g_autofree char *here = g_get_current_dir();
    const char *given = spec->workdir;
    if (!given)
        return g_steal_pointer(&here);
    return g_path_is_absolute(given) ? g_strdup(given) : g_canonicalize_filename(given, here);
}

bool prober_workdir(Prober *prober)
{
    const Connection *connection = prober->connection;
    Facts *facts = prober->facts;
    g_autofree char *wanted = wanted_folder(connection->spec);
    g_autoptr(Stream) stat = remote_applet(connection->job_helper, "stat", WORDS(wanted));
    if (!prober_wait(prober, stat, "looking for the job's folder"))
        return false;
    const char *own = connection_home(connection)->working_folder;
    bool is_there = remote_path_fact(stat, 0).kind == 'd';
    facts->missing_folder = is_there ? NULL : g_strdup(wanted);
    facts->workdir = g_strdup(is_there ? wanted : own);
    facts->environment = g_environ_setenv(facts->environment, "PWD", facts->workdir, TRUE);
    return true;
}
