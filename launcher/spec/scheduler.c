#include "launcher/spec/scheduler.h"

#include "base/text.h"
#include "hostfile/allocation.h"
#include "launcher/spec/file.h"

static GPtrArray *from_node_file(const char *path, GError **error)
{
    g_autofree char *text = file_read(path, FILE_MAX_HOSTS_KIB, error);
    if (!text)
        return NULL;
    GPtrArray *hosts = allocation_from_names(text, error);
    if (!hosts)
        input_error_locate(error, path, 0);
    return hosts;
}

static const struct {
    const char *variable;
    GPtrArray *(*read)(const char *value, GError **error);
} sources[] = {
    {"SLURM_JOB_NODELIST", allocation_from_names},
    {"PBS_NODEFILE", from_node_file},
    {"LSB_MCPU_HOSTS", allocation_from_pairs},
    {"LSB_HOSTS", allocation_from_names},
};

bool scheduler_find_hosts(GPtrArray **hosts, const char **variable, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        const char *value = g_getenv(sources[i].variable);
        if (!value || !*value)
            continue;
        *variable = sources[i].variable;
        *hosts = sources[i].read(value, error);
        return *hosts || input_error_locate(error, *variable, 0);
    }
    return true;
}
