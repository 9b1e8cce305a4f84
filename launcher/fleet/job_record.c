#include "launcher/fleet/job_record.h"

#include "base/argv.h"
#include "base/printable.h"
#include "launcher/fleet/remote.h"
#include "launcher/spec/folder.h"

enum {
    MAX_JOBS = 4096,
};

static char *as_field(const char *text)
{
    g_autofree char *cut = g_strndup(text, 200);
    return g_strdelimit(printable(cut, ""), "\n", ' ');
}

/* The same for every launching machine, wherever its home is. */
static char *folder_as_field(const char *folder)
{
    g_autofree char *place = folder_on_host(folder, "/~");
    return as_field(place);
}

bool job_record_runs_in(char **fields, const char *folder)
{
    g_autofree char *ours = folder_as_field(folder);
    g_autofree char *inside =
        fields[RECORD_FOLDER] ? folder_move_path(fields[RECORD_FOLDER], ours, "/") : NULL;
    return inside;
}

void job_record_write(const Connection *connection)
{
    const JobSpec *spec = connection->spec;
    if (!spec->description)
        return;
    g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(spec->start_time);
    g_autofree char *started = g_date_time_format(start, "%FT%TZ");
    g_autofree char *origin = g_strconcat(g_get_user_name(), "@", g_get_host_name(), NULL);
    g_autofree char *launcher = as_field(origin), *command = as_field(spec->description);
    g_autofree char *workdir = folder_of_job(spec);
    g_autofree char *folder = spec->runs_command ? folder_as_field(workdir) : NULL;
    g_autofree char *record =
        g_strjoin("\t", spec->job_id, started, launcher, command, folder, NULL);
    remote_leave_file(connection->host_helper, NODE_RECORD, record);
}

static void add_records(GPtrArray *records, const char *listing)
{
    g_auto(GStrv) lines = g_strsplit(listing, "\n", MAX_JOBS);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "\t", RECORD_FIELD_COUNT);
        if (g_strv_length(fields) < RECORD_FOLDER)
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

GPtrArray *job_records_read(const Connection *connection, const char *id_to_end,
                            GPtrArray *findings)
{
    GPtrArray *records = argv_new();
    g_autoptr(Stream) jobs = remote_applet(connection->host_helper, "jobs", WORDS(id_to_end));
    if (connection_wait(connection, jobs, id_to_end ? "ending the job" : "listing its jobs",
                        deadline_after(connection->spec->start_timeout), findings))
        add_records(records, jobs->output->str);
    return records;
}
