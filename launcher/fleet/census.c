#include "launcher/fleet/census.h"

#include "base/argv.h"
#include "base/printable.h"
#include "launcher/fleet/remote.h"
#include "launcher/transport/container/engine.h"
#include "launcher/transport/container/recipe.h"

#include <string.h>

enum {
    MAX_JOBS = 4096,
};

static char *as_field(const char *text)
{
    g_autofree char *cut = g_strndup(text, 200);
    return g_strdelimit(printable(cut, ""), "\n", ' ');
}

void census_enrol(Connection *connection)
{
    const JobSpec *spec = connection->spec;
    g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(spec->start_time);
    g_autofree char *started = g_date_time_format(start, "%FT%TZ");
    g_autofree char *origin = g_strconcat(g_get_user_name(), "@", g_get_host_name(), NULL);
    g_autofree char *launcher = as_field(origin), *command = as_field(spec->description);
    g_autofree char *record = g_strjoin("\t", spec->job_id, started, launcher, command, NULL);
    g_autofree char *path =
        g_build_filename(connection->host_helper->job_folder, NODE_RECORD, NULL);
    connection->enrolment = remote_write(connection->host_helper, path, record, strlen(record));
}

static void add_records(GPtrArray *records, const char *listing)
{
    g_auto(GStrv) lines = g_strsplit(listing, "\n", MAX_JOBS);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "\t", RECORD_FIELD_COUNT);
        if (g_strv_length(fields) < RECORD_FIELD_COUNT)
            continue;
        for (char **field = fields; *field; field++) {
            g_autofree char *raw = *field;
            *field = as_field(raw);
        }
        g_autofree char *record = g_strjoinv("\t", fields);
        if (!g_ptr_array_find_with_equal_func(records, record, g_str_equal, NULL))
            g_ptr_array_add(records, g_steal_pointer(&record));
    }
}

static gboolean is_of_job(const void *record, const void *id)
{
    return g_str_has_prefix(record, id) && ((const char *)record)[strlen(id)] == '\t';
}

typedef struct {
    const Connection *connection;
    const char *id_to_end;
    GPtrArray *records, *findings;
} Census;

static Stream *run(const Census *census, char **argv, const char *stage)
{
    const Connection *connection = census->connection;
    Stream *stream = connection_run(connection, argv);
    connection_wait(connection, stream, stage, deadline_after(connection->spec->start_timeout),
                    census->findings);
    return stream;
}

static bool remove_container(const Census *census, const char *engine, const char *name)
{
    g_autoptr(Stream) removal =
        run(census, WORDS(engine, "rm", "--force", name), "removing a container");
    if (stream_status(removal) <= 0)
        return stream_status(removal) == 0;
    g_autofree char *trouble = engine_complaint(removal);
    finding_explain(findings_add(census->findings, SEVERITY_ERROR, "container.engine",
                                 census->connection->host->name, "could not remove %s", name),
                    "%s", trouble);
    return false;
}

/* A host may have no engine, or none for this user, and then has no such container. */
static void count_containers(const Census *census, const char *engine)
{
    const char *job = "label=" LABEL_JOB;
    g_autofree char *user =
        g_strconcat("label=" LABEL_USER "=", connection_user(census->connection), NULL);
    g_autoptr(Stream) list = run(
        census,
        WORDS(engine, "ps", "--all", "--filter", job, "--filter", user, "--format", "{{.Names}}"),
        "listing its containers");
    g_auto(GStrv) names = g_strsplit(list->output->str, "\n", MAX_JOBS);
    for (char **name = names; *name; name++) {
        /* An image that is committed from a container hands its labels on to strangers. */
        if (!g_regex_match_simple("^" JOB_CONTAINER_PREFIX "[0-9a-f]{8}$", *name, G_REGEX_RAW, 0))
            continue;
        const char *id = *name + strlen(JOB_CONTAINER_PREFIX);
        if (census->id_to_end &&
            (!g_str_equal(id, census->id_to_end) || !remove_container(census, engine, *name)))
            continue;
        if (!g_ptr_array_find_with_equal_func(census->records, id, is_of_job, NULL))
            argv_add_printf(census->records,
                            "%s\t" RECORD_UNKNOWN "\t-\t(only its container is left)", id);
    }
}

char **census_take(const Connection *connection, const char *id_to_end, GPtrArray *findings)
{
    Census census = {connection, id_to_end, argv_new(), findings};
    g_autoptr(Stream) jobs = remote_applet(connection->host_helper, "jobs", WORDS(id_to_end));
    if (connection_wait(connection, jobs, id_to_end ? "ending the job" : "listing its jobs",
                        deadline_after(connection->spec->start_timeout), findings))
        add_records(census.records, jobs->output->str);
    g_auto(GStrv) engines = engine_candidates(connection->spec);
    for (char **engine = engines; *engine; engine++)
        count_containers(&census, *engine);
    return argv_finish(census.records);
}
