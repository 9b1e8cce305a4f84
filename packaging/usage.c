#include "packaging/usage.h"

#include <string.h>

char **usage_paragraphs(Subcommand subcommand)
{
    g_autofree char *introduction = g_strchomp(g_strdup(help_introduction(subcommand)));
    return g_strsplit(introduction, "\n\n", -1);
}

char *usage_synopsis(Subcommand subcommand)
{
    const char *start = help_introduction(subcommand) + strlen("Usage: ");
    return g_strndup(start, strcspn(start, "\n"));
}

bool usage_takes_command(Subcommand subcommand)
{
    g_autofree char *synopsis = usage_synopsis(subcommand);
    return strstr(synopsis, "COMMAND") != NULL;
}

const char *usage_value_kind(const Option *option)
{
    static const struct {
        const char *placeholder, *kind;
    } kinds[] = {
        {"FILE", "files"},  {"PATH", "files"}, {"FOLDER", "folders"},
        {"HOSTS", "hosts"}, {"USER", "users"}, {"COMMAND", "commands"},
    };
    if (g_str_equal(option->names[0], "--skip-check"))
        return "checks";
    if (option->kind == OPTION_VARIABLE)
        return "variables";
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_equal(option->placeholder, kinds[i].placeholder))
            return kinds[i].kind;
    }
    return option->kind == OPTION_PATH ? "files" : "text";
}
