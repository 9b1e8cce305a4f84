#include "tests/unit/describe.h"

#include <string.h>

static const char *describe_error(const GError *error)
{
    return test_keep(g_strconcat("error: ", error->message, NULL));
}

static void append_field(GString *text, const char *name, const char *value)
{
    if (value)
        g_string_append_printf(text, "(%s=%s)", name, value);
}

const char *describe_hosts(const GPtrArray *hosts, const GError *error)
{
    if (!hosts)
        return describe_error(error);
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < hosts->len; i++) {
        const Host *host = hosts->pdata[i];
        g_string_append(text, i ? " " : "");
        if (host->user)
            g_string_append_printf(text, "%s@", host->user);
        g_string_append_printf(text, strchr(host->name, ':') ? "[%s]" : "%s", host->name);
        if (host->slots)
            g_string_append_printf(text, ":%u", host->slots);
        if (host->port)
            g_string_append_printf(text, "(port=%u)", host->port);
        append_field(text, "key", host->key);
        append_field(text, "interface", host->interface);
        append_field(text, "container", host->container);
        append_field(text, "gpus", host->gpus);
    }
    return test_keep(g_string_free(text, FALSE));
}

const char *describe_list(const GPtrArray *strings)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < strings->len; i++)
        g_string_append_printf(text, "%s%s", i ? "|" : "", (char *)strings->pdata[i]);
    return test_keep(g_string_free(text, FALSE));
}

const char *describe_words(char **words)
{
    return words ? test_keep(g_strjoinv("|", words)) : NULL;
}

static JobSpec *try_load(const char *arguments, GError **error)
{
    g_autofree char *line = g_strconcat("gpurun ", arguments, NULL);
    g_auto(GStrv) argv = NULL;
    if (!g_shell_parse_argv(line, NULL, &argv, NULL))
        g_error("bad quoting in %s", line);
    return spec_load(argv, error);
}

JobSpec *load(const char *arguments)
{
    g_autoptr(GError) error = NULL;
    JobSpec *spec = try_load(arguments, &error);
    if (!spec)
        g_error("gpurun %s: %s", arguments, error->message);
    return spec;
}

const char *error_of(const char *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JobSpec) spec = try_load(arguments, &error);
    return spec ? NULL : test_keep(g_strdup(error->message));
}

const char *hosts_of(const char *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JobSpec) spec = try_load(arguments, &error);
    return describe_hosts(spec ? spec->hosts : NULL, error);
}

const char *notices_of(const char *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JobSpec) spec = try_load(arguments, &error);
    return spec ? describe_list(spec->notices) : describe_error(error);
}

const char *variables_of(const char *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JobSpec) spec = try_load(arguments, &error);
    if (!spec)
        return describe_error(error);
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(spec->variables), (GCompareFunc)strcmp);
    GString *text = g_string_new(NULL);
    for (GList *name = names; name; name = name->next)
        g_string_append_printf(text, "%s%s=%s", name->prev ? " " : "", (char *)name->data,
                               (char *)g_hash_table_lookup(spec->variables, name->data));
    return test_keep(g_string_free(text, FALSE));
}
