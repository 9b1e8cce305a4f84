#include "launcher/probe/survey.h"

bool survey_wait(Survey *survey, Stream *look, const char *stage)
{
    const Connection *connection = survey->connection;
    return connection_wait(connection, look, stage, deadline_after(connection->spec->start_timeout),
                           survey->findings);
}

static Stream *ask_mpi_version(const Survey *survey)
{
    const Facts *facts = survey->facts;
    Controller controller = survey->workload->controller;
    if (!survey->is_first || !facts_tool(facts, "mpirun") || controller == CONTROLLER_GLOO ||
        controller == CONTROLLER_NONE)
        return NULL;
    return remote_run(survey->connection->job_helper, WORDS("mpirun", "--version"),
                      facts->environment);
}

static bool read_mpi_version(Survey *survey, Stream *version)
{
    if (!version)
        return true;
    if (!survey_wait(survey, version, "running mpirun --version"))
        return false;
    survey->facts->mpi_version = g_strconcat(version->output->str, version->errors->str, NULL);
    return true;
}

static bool gather(Survey *survey)
{
    const Connection *connection = survey->connection;
    Facts *facts = survey->facts;
    /* A job of several hosts has its containers on the host's network. */
    g_autoptr(Stream) interfaces = remote_applet(connection->job_helper, "interfaces", NULL);
    facts->environment = variables_forward(survey->forwarding, connection->venue,
                                           connection_home(connection)->environment);
    if (!survey_workdir(survey) || !survey_command(survey) || !survey_programs(survey) ||
        !survey_wait(survey, interfaces, "listing its interfaces"))
        return false;
    facts->interfaces = interfaces_read(interfaces->output->str);
    return true;
}

void facts_gather(Survey *survey)
{
    survey->facts = g_new0(Facts, 1);
    if (!gather(survey))
        facts_free(g_steal_pointer(&survey->facts));
}

bool facts_complete(Survey *survey)
{
    g_autoptr(Stream) version = ask_mpi_version(survey);
    return survey_slots(survey) && read_mpi_version(survey, version);
}

void facts_free(Facts *facts)
{
    if (!facts)
        return;
    g_clear_pointer(&facts->interfaces, g_array_unref);
    g_free(facts->workdir);
    g_strfreev(facts->environment);
    g_strfreev(facts->command);
    program_free(facts->program);
    g_clear_pointer(&facts->tools, g_hash_table_unref);
    g_free(facts->missing_folder);
    g_free(facts->binary);
    g_free(facts->loader);
    g_free(facts->python);
    g_free(facts->lacked_interpreter);
    g_free(facts->script);
    g_free(facts->script_digest);
    g_free(facts->mpi_digest);
    g_free(facts->mpi_version);
    g_free(facts);
}

const char *facts_tool(const Facts *facts, const char *name)
{
    return g_hash_table_lookup(facts->tools, name);
}
