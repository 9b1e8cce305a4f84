#include "launcher/settings/settings.h"

#include "hostfile/text.h"
#include "launcher/settings/arguments.h"
#include "launcher/settings/inifile.h"
#include "launcher/settings/roster.h"
#include "launcher/settings/scope.h"
#include "launcher/settings/value.h"
#include "launcher/settings/yamlfile.h"

enum {
    DEFAULT_SSH_TIMEOUT = 10,
    DEFAULT_SSH_FANOUT = 64,
    DEFAULT_START_TIMEOUT = 30,
    DEFAULT_GRACE = 30,
    DEFAULT_HOST_TIMEOUT = 300,
};

static Draft draft_with_defaults(void)
{
    Settings settings = {
        .command = g_new0(char *, 1),
        .notices = g_ptr_array_new_with_free_func(g_free),
        .hosts = host_array_new(),
        .ranks_per_gpu = 1,
        .ssh_timeout = DEFAULT_SSH_TIMEOUT,
        .ssh_fanout = DEFAULT_SSH_FANOUT,
        .grace = DEFAULT_GRACE,
        .host_timeout = DEFAULT_HOST_TIMEOUT,
        .interfaces = g_ptr_array_new_with_free_func(g_free),
        .start_time = g_get_real_time() / G_USEC_PER_SEC,
        .volumes = g_ptr_array_new_with_free_func(g_free),
        .skipped_checks = g_ptr_array_new_with_free_func(g_free),
        .required_paths = g_ptr_array_new_with_free_func(g_free),
        .benchmark_options = g_ptr_array_new_with_free_func(g_free),
        .variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .withheld = g_ptr_array_new_with_free_func(g_free),
    };
    g_snprintf(settings.job_id, sizeof settings.job_id, "%08x", g_random_int());
    g_ptr_array_add(settings.hosts, host_new("localhost"));
    return (Draft){
        .settings = settings,
        .exclusions = g_ptr_array_new(),
        .gpus = g_ptr_array_new(),
        .host_sections = g_ptr_array_new_with_free_func(host_section_free),
    };
}

/* Frees the rest of the draft. */
static Settings *take_settings(Draft *draft)
{
    g_free(draft->user);
    g_free(draft->key);
    g_free(draft->container);
    g_free(draft->image);
    g_ptr_array_unref(draft->exclusions);
    g_ptr_array_unref(draft->gpus);
    g_ptr_array_unref(draft->host_sections);
    Settings *settings = g_new(Settings, 1);
    *settings = draft->settings;
    return settings;
}

static char *source_path(const Choice *choice)
{
    return choice && *choice->value ? choice_path(choice) : NULL;
}

static bool read_files(Draft *draft, const GPtrArray *typed, GPtrArray *choices, GError **error)
{
    g_autofree char *ini_path = source_path(choices_find(typed, "--config"));
    if (!inifile_load(ini_path, draft, choices, error))
        return false;
    const Choice *yaml = choices_find(typed, "--config-file");
    g_autofree char *yaml_path = source_path(yaml ? yaml : choices_find(choices, "--config-file"));
    return !yaml_path || yamlfile_load(yaml_path, choices, draft->settings.notices, error);
}

/* As in horovodrun, 0 counts as not given. */
static bool default_start_timeout(Settings *settings, GError **error)
{
    const char *variable = "HOROVOD_START_TIMEOUT";
    const char *text = g_getenv(variable);
    if (settings->start_timeout == 0 && text && *text &&
        !value_to_real(text, 0, G_MAXINT, &settings->start_timeout, error))
        return input_error_locate(error, variable, 0);
    if (settings->start_timeout == 0)
        settings->start_timeout = MAX(DEFAULT_START_TIMEOUT, settings->ssh_timeout);
    return true;
}

static bool fill_draft(Draft *draft, char **argv, GError **error)
{
    g_autoptr(GPtrArray) typed = choices_new();
    if (!arguments_read(argv, &draft->settings, typed, error))
        return false;
    /* A broken gpurun.ini must not stand between the user and --help. */
    if (draft->settings.help || draft->settings.version)
        return true;
    g_autoptr(GPtrArray) choices = choices_new();
    if (!read_files(draft, typed, choices, error))
        return false;
    for (unsigned i = 0; i < typed->len; i++)
        choices_add(choices, typed->pdata[i]);
    return scope_check_choices(draft->settings.subcommand, choices, error) &&
           draft_apply(draft, choices, error) && default_start_timeout(&draft->settings, error) &&
           roster_build(draft, error);
}

Settings *settings_load(char **argv, GError **error)
{
    Draft draft = draft_with_defaults();
    bool ok = fill_draft(&draft, argv, error);
    g_autoptr(Settings) settings = take_settings(&draft);
    return ok ? g_steal_pointer(&settings) : NULL;
}

bool settings_skip_check(const Settings *settings, const char *id)
{
    for (unsigned i = 0; i < settings->skipped_checks->len; i++) {
        if (g_pattern_match_simple(settings->skipped_checks->pdata[i], id))
            return true;
    }
    return settings->no_check;
}

void settings_free(Settings *settings)
{
    if (!settings)
        return;
    g_strfreev(settings->command);
    g_ptr_array_unref(settings->notices);
    g_ptr_array_unref(settings->hosts);
    g_strfreev(settings->ssh_command);
    g_ptr_array_unref(settings->interfaces);
    g_free(settings->container_engine);
    g_ptr_array_unref(settings->volumes);
    g_strfreev(settings->container_args);
    g_free(settings->workdir);
    g_ptr_array_unref(settings->skipped_checks);
    g_ptr_array_unref(settings->required_paths);
    g_free(settings->healthy_hosts_path);
    g_ptr_array_unref(settings->benchmark_options);
    g_strfreev(settings->mpi_args);
    g_strfreev(settings->binding_args);
    g_hash_table_unref(settings->variables);
    g_ptr_array_unref(settings->withheld);
    g_free(settings->output_ranks);
    g_free(settings->output_folder);
    g_free(settings->json_path);
    g_free(settings->html_path);
    g_free(settings->baseline_path);
    g_free(settings);
}
