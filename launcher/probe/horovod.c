#include "launcher/probe/horovod.h"

#include "base/match.h"
#include "base/printable.h"
#include "launcher/fleet/remote.h"

#include <string.h>

#define MARK "gpurun-horovod "

/* For Python 2 as well as 3. A folder named horovod where the ranks start is not the package.
 * Importing a framework proves nothing: horovod.torch loads even if it was never built. */
static const char question[] = "import importlib, sys\n"
                               "def say(text):\n"
                               "    sys.stdout.write('\\n" MARK "%s\\n' % text)\n"
                               "    sys.stdout.flush()\n"
                               "sys.path = [folder for folder in sys.path if folder]\n"
                               "import horovod\n"
                               "say('version ' + horovod.__version__)\n"
                               "framework = importlib.import_module('horovod.' + sys.argv[1])\n"
                               "for name in 'mpi', 'gloo', 'nccl', 'ddl', 'ccl':\n"
                               "    if getattr(framework, name + '_built', bool)():\n"
                               "        say(name)\n"
                               "        say(sys.argv[1])\n";

static const char *const frameworks[] = {"tensorflow", "torch", "mxnet"};

/* A row without a key is a heading. */
static const struct {
    const char *key, *label;
} layout[] = {
    {NULL, "Frameworks"},  {"tensorflow", "TensorFlow"},
    {"torch", "PyTorch"},  {"mxnet", "MXNet"},
    {NULL, "Controllers"}, {"mpi", "MPI"},
    {"gloo", "Gloo"},      {NULL, "Tensor Operations"},
    {"nccl", "NCCL"},      {"ddl", "DDL"},
    {"ccl", "CCL"},        {"mpi", "MPI"},
    {"gloo", "Gloo"},
};

typedef struct {
    const Connection *connection;
    const Facts *facts;
    GPtrArray *findings;
    GString *said;
    GString *troubles; /* a line for each framework that did not load */
    char *version;     /* NULL if Horovod itself did not */
} Build;

static void build_clear(Build *build)
{
    g_string_free(build->said, TRUE);
    g_string_free(build->troubles, TRUE);
    g_free(build->version);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)

static bool has(const Build *build, const char *key)
{
    g_autofree char *line = g_strconcat("\n" MARK, key, "\n", NULL);
    return strstr(build->said->str, line);
}

static void add_trouble(Build *build, const char *subject, const Stream *process)
{
    g_autofree char *last_line = printable_tail(process->errors->str, 1);
    if (*last_line)
        g_string_append_printf(build->troubles, "%s: %s\n", subject, last_line);
    else
        g_string_append_printf(build->troubles, "%s: exit status %d\n", subject,
                               stream_status(process));
}

/* Each framework gets a process, because one that was built against another version can crash. */
static bool ask(Build *build, const char *python)
{
    const Connection *connection = build->connection;
    const Facts *facts = build->facts;
    for (size_t i = 0; i < G_N_ELEMENTS(frameworks); i++) {
        g_autoptr(Stream) process = remote_collect(
            connection->job_helper, &(Spawn){WORDS(python, "-c", question, frameworks[i]),
                                             facts->environment, facts->workdir});
        *connection->stage = "importing Horovod";
        if (!stream_wait_end(process, deadline_after(connection->spec->start_timeout))) {
            g_autofree char *predicate =
                g_strconcat("did not finish importing horovod.", frameworks[i], NULL);
            Finding *finding =
                connection_report_stuck(connection, process, predicate, build->findings);
            finding_advise(finding, "if " FINDING_HOST " is only slow, raise --start-timeout");
            return false;
        }
        if (!build->version) {
            build->version = text_match(process->output->str, "^" MARK "version ([!-~]{1,64})$");
            if (!build->version) {
                add_trouble(build, python, process);
                return true;
            }
            g_string_truncate(build->troubles, 0);
        }
        g_string_append(build->said, process->output->str);
        if (!has(build, frameworks[i]))
            add_trouble(build, frameworks[i], process);
    }
    return true;
}

static char *lay_out(const Build *build)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Horovod v%s:\n", build->version);
    for (size_t i = 0; i < G_N_ELEMENTS(layout); i++) {
        if (layout[i].key)
            g_string_append_printf(text, "    [%c] %s\n", has(build, layout[i].key) ? 'X' : ' ',
                                   layout[i].label);
        else
            g_string_append_printf(text, "\nAvailable %s:\n", layout[i].label);
    }
    return g_string_free(text, FALSE);
}

static void complain(const Build *build, const char *check, const char *predicate,
                     const char *advice)
{
    const Connection *connection = build->connection;
    Finding *finding =
        findings_add(build->findings, SEVERITY_ERROR, check, connection->host->name, "%s%s",
                     predicate, connection->venue == VENUE_CONTAINER ? " in the container" : "");
    finding_explain(finding, "%.*s", (int)build->troubles->len - 1, build->troubles->str);
    finding_advise(finding, "%s", advice);
}

char *horovod_describe_build(const Connection *connection, const Facts *facts, GPtrArray *findings)
{
    g_auto(Build) build = {connection, facts, findings, g_string_new(NULL), g_string_new(NULL)};
    const char *named = connection->spec->command[0];
    g_autofree char *name = named ? g_path_get_basename(named) : NULL;
    /* Where both exist, python may be a Python 2 that the job does not use. */
    char **pythons =
        name && g_str_has_prefix(name, "python") ? WORDS(named) : WORDS("python", "python3");
    for (char **python = pythons; *python && !build.version; python++) {
        if (!ask(&build, *python))
            return NULL;
    }
    if (!build.version) {
        complain(&build, "horovod.missing", "has no Horovod that Python can import",
                 "install it on " FINDING_HOST ", activate its environment before gpurun, or name "
                 "its Python: gpurun --check-build /path/to/python");
        return NULL;
    }
    if (!has(&build, "mpi") && !has(&build, "gloo"))
        complain(&build, "horovod.broken", "has a Horovod that loads for no framework",
                 "build it again with the framework installed: `HOROVOD_WITH_PYTORCH=1 pip install "
                 "--no-cache-dir --force-reinstall --no-deps horovod`, for example");
    return lay_out(&build);
}
