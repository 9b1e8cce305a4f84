#include "launcher/commands/healthy_hosts.h"

#include "base/argv.h"
#include "base/text.h"
#include "hostfile/hostlist.h"
#include "launcher/spec/file.h"
#include "launcher/view/console.h"
#include "launcher/view/report_files.h"

#include <errno.h>
#include <unistd.h>

#define HEADING "# The hosts in which gpurun found no error\n"

/* With no name, any that stops the job. */
static const Finding *find_fault(const JobSpec *spec, const GPtrArray *findings, const char *name)
{
    for (unsigned i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        if (finding->severity <= (spec->strict ? SEVERITY_WARNING : SEVERITY_ERROR) &&
            (!name || finding_blames(finding, name)))
            return finding;
    }
    return NULL;
}

bool findings_stop_job(const JobSpec *spec, const GPtrArray *findings)
{
    return find_fault(spec, findings, NULL);
}

GPtrArray *healthy_hosts_select(const JobSpec *spec, const GPtrArray *hosts,
                                const GPtrArray *findings)
{
    GPtrArray *healthy = g_ptr_array_new();
    for (unsigned i = 0; i < hosts->len; i++) {
        Host *host = hosts->pdata[i];
        if (!find_fault(spec, findings, host->name))
            g_ptr_array_add(healthy, host);
    }
    return healthy;
}

static bool holds_something_else(const char *path)
{
    if (word_matches(path, "*.py *.sh"))
        return true;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_file_test(path, G_FILE_TEST_EXISTS);
    g_autofree char *text = file_read(path, FILE_MAX_HOSTS_KIB, NULL);
    if (text && (!*text || g_str_has_prefix(text, HEADING)))
        return false;
    g_autoptr(GPtrArray) hosts = text ? hostlist_parse(text, path, 1, NULL) : NULL;
    return !hosts;
}

bool healthy_hosts_check_file(const JobSpec *spec, GError **error)
{
    const char *path = spec->healthy_hosts_path;
    if (!path || report_files_path_is_stdout(path))
        return true;
    if (holds_something_else(path))
        return input_error_about(error, path,
                                 "is not a host file, so --write-hostfile must not overwrite it");
    g_autofree char *folder = g_path_get_dirname(path);
    return access(folder, W_OK) == 0 ||
           input_error(error, "--write-hostfile: cannot write %s: %s", path, g_strerror(errno));
}

/* In the form that mpirun reads too. */
static void append_host(GString *text, const Host *host, unsigned slots)
{
    g_string_append_printf(text, "%s%s%s", host->user ? host->user : "", host->user ? "@" : "",
                           host->name);
    if (slots)
        g_string_append_printf(text, " slots=%u", slots);
    if (host->port)
        g_string_append_printf(text, " port=%u", host->port);
}

bool healthy_hosts_write_file(const JobSpec *spec, const GPtrArray *infos,
                              const GPtrArray *findings, GError **error)
{
    const char *path = spec->healthy_hosts_path;
    if (!path)
        return true;
    g_autoptr(GPtrArray) healthy = healthy_hosts_select(spec, spec->hosts, findings);
    if (healthy->len == 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        console_say("%s is left as it was, since no host is healthy", path);
        return true;
    }
    g_autoptr(GString) text = g_string_new(HEADING);
    for (unsigned i = 0; i < spec->hosts->len; i++) {
        const Host *host = spec->hosts->pdata[i];
        const Finding *fault = find_fault(spec, findings, host->name);
        g_string_append(text, fault ? "# " : "");
        append_host(text, host, fault ? host->slots : host_infos_slots(infos, host));
        g_string_append_printf(text, "%s%s\n", fault ? "  # " : "", fault ? fault->check : "");
    }
    if (!report_files_path_is_stdout(path))
        return g_file_set_contents(path, text->str, (gssize)text->len, error);
    console_print(sink_stdout(), "%s", text->str);
    return true;
}
