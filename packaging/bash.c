#include "packaging/formats.h"
#include "packaging/usage.h"

static void append_subcommand(GString *script, Subcommand subcommand)
{
    const char *name = spec_subcommand_name(subcommand);
    g_string_append_printf(script, "_gpurun_options[%s]='", name);
    for (const Option *option = options; option->names[0]; option++) {
        if (!help_shows(subcommand, option))
            continue;
        for (const char *const *spelling = option->names; *spelling; spelling++)
            g_string_append_printf(script, " %s", *spelling);
    }
    g_string_append(script, "'\n");
    if (usage_takes_command(subcommand))
        g_string_append_printf(script, "_gpurun_takes_command[%s]=yes\n", name);
}

static void append_value(GString *script, const Option *option)
{
    g_autofree char *value = option->choices ? g_strconcat("choices|", option->choices, NULL)
                                             : g_strdup(usage_value_kind(option));
    g_autofree char *quoted = g_shell_quote(value);
    for (const char *const *name = option->names; *name; name++)
        g_string_append_printf(script, "_gpurun_values[%s]=%s\n", *name, quoted);
}

void bash_append(GString *script)
{
    for (Subcommand each = 0; spec_subcommand_name(each); each++)
        append_subcommand(script, each);
    for (const Option *option = options; option->names[0]; option++) {
        if (option->placeholder)
            append_value(script, option);
    }
}
