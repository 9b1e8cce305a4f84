/* Whether the command is the same program on every host. */
#include "base/argv.h"
#include "launcher/checks/functions.h"

#include <string.h>

static char **path_of(const HostInfo *host)
{
    const char *path = host_variable(host, "PATH");
    return g_strsplit(path ? path : "", ":", -1);
}

/* Which folder of PATH has the program; -1 if none. An image has its own PATH and software. */
static int place_on_path(const HostInfo *host)
{
    const char *program = host->facts->resolved;
    if (!program || !strchr(program, '/') || host->facts->venue == VENUE_CONTAINER)
        return -1;
    g_autofree char *folder = g_strndup(program, strrchr(program, '/') - program);
    g_auto(GStrv) folders = path_of(host);
    for (int i = 0; folders[i]; i++) {
        if (g_str_equal(folders[i], folder))
            return i;
    }
    return -1;
}

/* The variable that names the active environment with this folder, or NULL. */
static const char *variable_for(const HostInfo *host, const char *folder)
{
    static const char *const names[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *prefix = host_variable(host, names[i]);
        g_autofree char *bin = prefix ? g_build_filename(prefix, "bin", NULL) : NULL;
        if (g_strcmp0(bin, folder) == 0)
            return names[i];
    }
    return NULL;
}

/* The other host has the program at this place on PATH, and this one has it only further on. */
static void report_other_program(const CheckContext *context, const HostInfo *host,
                                 const HostInfo *other, int place)
{
    g_auto(GStrv) folders = path_of(host);
    g_auto(GStrv) others = path_of(other);
    const char *folder = folders[place], *variable = variable_for(host, folder);
    const char *name = strrchr(host->facts->resolved, '/') + 1;
    bool is_same_folder = g_str_equal(folder, others[place]) || variable;
    /* Without an environment, hosts may well keep their tools in different places. */
    bool is_other_python = g_str_has_prefix(name, "python") &&
                           !word_matches(folder, "/bin /sbin /usr/bin /usr/sbin /usr/local/*bin");
    if (!is_same_folder || !(variable || is_other_python))
        return;
    Finding *finding = report(context, SEVERITY_WARNING, host, "has %s for %s, where %s has %s",
                              host->facts->resolved, name, other->name, other->facts->resolved);
    if (variable)
        finding_explain(finding,
                        "The environment %s is active (%s). On " FINDING_HOST
                        " it is missing, or has no %s that runs.",
                        host_variable(host, variable), variable, name);
    else
        finding_explain(finding, "%s is on the job's PATH, but has no %s on " FINDING_HOST ".",
                        folder, name);
    finding_advise(finding, "create the environment at that path on " FINDING_HOST
                            ", with the same packages, or use one that every host has");
}

void check_environment(const CheckContext *context)
{
    const HostInfo *best = NULL;
    int earliest = G_MAXINT;
    for (unsigned i = 0; i < context->hosts->len; i++) {
        int place = place_on_path(context->hosts->pdata[i]);
        if (place >= 0 && place < earliest) {
            best = context->hosts->pdata[i];
            earliest = place;
        }
    }
    for (unsigned i = 0; best && i < context->hosts->len; i++) {
        if (place_on_path(context->hosts->pdata[i]) > earliest)
            report_other_program(context, context->hosts->pdata[i], best, earliest);
    }
}
