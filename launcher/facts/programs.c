/* What the job's PATH finds on a host. */
#include "launcher/facts/survey.h"
#include "mpi-glue/argv.h"

#include <string.h>

static const char *const tools[] = {"mpirun",          "orted",      "prted",
                                    "hydra_pmi_proxy", "nvidia-smi", NULL};

static char *found(const char *inspection, unsigned index, const char *what)
{
    g_autofree char *lines = g_strconcat("\n", inspection, NULL);
    g_autofree char *key = g_strdup_printf("\n%u %s ", index, what);
    const char *line = strstr(lines, key);
    return line ? g_strndup(line + strlen(key), strcspn(line + strlen(key), "\n")) : NULL;
}

static bool inspect(Survey *survey, char **environment)
{
    Facts *facts = survey->facts;
    g_autoptr(GPtrArray) argv = argv_new();
    g_auto(GStrv) words = program_words_to_inspect(facts->command);
    argv_add(argv, "gpurun-node", "inspect", NULL);
    argv_add_all(argv, words);
    argv_add_all(argv, (char **)tools);
    const char *script = program_script(facts->command);
    argv_add(argv, facts->command[0], script, NULL);
    g_ptr_array_add(argv, NULL);
    g_autoptr(Stream) look =
        remote_collect(survey->connection->job_node,
                       &(Spawn){(char **)argv->pdata, environment, facts->workdir, SPAWN_SELF});
    if (!survey_wait(survey, look, "looking for the job's programs"))
        return false;

    unsigned index = g_strv_length(words);
    g_clear_pointer(&facts->tools, g_hash_table_unref);
    facts->tools = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (const char *const *tool = tools; *tool; tool++) {
        char *path = found(look->output->str, index++, "program");
        if (path)
            g_hash_table_insert(facts->tools, (char *)*tool, path);
    }
    g_autofree char *program = found(look->output->str, index, "program");
    facts->has_program = program;
    g_autofree char *readable = found(look->output->str, index + 1, "readable");
    facts->lacks_script = script && !readable;
    program_free(facts->program);
    facts->program = program_read(facts->command, look->output->str);
    return true;
}

static unsigned count_essentials(const Facts *facts)
{
    return (facts->has_program || !facts->command[0]) + (facts_tool(facts, "mpirun") != NULL);
}

bool survey_programs(Survey *survey)
{
    Facts *facts = survey->facts;
    if (!inspect(survey, facts->environment))
        return false;
    unsigned essentials = count_essentials(facts);
    const char *path = g_environ_getenv(facts->environment, "PATH");
    const char *own = g_environ_getenv(connection_home(survey->connection)->environment, "PATH");
    if (essentials == 2 || !path || !own || g_str_equal(path, own))
        return true;

    /* The PATH of a machine outside the cluster knows nothing of what the hosts have installed. */
    g_autofree char *both = g_strconcat(path, ":", own, NULL);
    g_auto(GStrv) wider = g_environ_setenv(g_strdupv(facts->environment), "PATH", both, TRUE);
    if (!inspect(survey, wider))
        return false;
    if (count_essentials(facts) > essentials)
        facts->environment = g_environ_setenv(facts->environment, "PATH", both, TRUE);
    return true;
}
