#include "packaging/formats.h"
#include "packaging/usage.h"

#include <string.h>

static void append_word(GString *script, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(script, "        %s\n", quoted);
}

/* For the inside of a specification of _arguments. */
static void append_escaped(GString *spec, const char *text)
{
    for (; *text; text++)
        g_string_append_printf(spec, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

static void append_option(GString *script, const Option *option, const char *name)
{
    g_autoptr(GString) spec = g_string_new(NULL);
    /* gpurun takes any option twice, so the words after a second one must still complete. */
    g_string_printf(spec, "*%s%s[", name, option->placeholder && name[1] == '-' ? "=" : "");
    append_escaped(spec, option->help);
    g_string_append_c(spec, ']');
    if (option->placeholder) {
        g_string_append_c(spec, ':');
        append_escaped(spec, option->placeholder);
        if (option->choices) {
            g_autofree char *choices = g_strdelimit(g_strdup(option->choices), "|", ' ');
            g_string_append_printf(spec, ":(%s)", choices);
        } else {
            g_string_append_printf(spec, ": _gpurun_value %s", usage_value_kind(option));
        }
    }
    append_word(script, spec->str);
}

/* It is not offered, but once typed it must not be taken for the command. */
static void append_unlisted_option(GString *script, const Option *option, const char *name)
{
    g_autofree char *spec = g_strconcat("!", name, option->placeholder ? "=:value:" : "", NULL);
    append_word(script, spec);
}

static void append_specs(GString *script, Subcommand subcommand)
{
    g_string_append_printf(script, "    (%s) specs=(\n", spec_subcommand_name(subcommand));
    for (const Option *option = options; option->names[0]; option++) {
        for (const char *const *name = option->names; *name; name++) {
            if (help_shows(subcommand, option))
                append_option(script, option, *name);
            else
                append_unlisted_option(script, option, *name);
        }
    }
    if (usage_takes_command(subcommand)) {
        append_word(script, "(-)1:command:_gpurun_first_word");
        append_word(script, "*::argument:_normal");
    }
    g_string_append(script, "    ) ;;\n");
}

/* The summary is the first sentence of its help. */
static void append_summary(GString *script, Subcommand subcommand)
{
    g_auto(GStrv) paragraphs = usage_paragraphs(subcommand);
    g_auto(GStrv) sentences = g_regex_split_simple("\\.(\\s|$)", paragraphs[1], 0, 0);
    g_autofree char *entry =
        g_strdup_printf("%s:%s", spec_subcommand_name(subcommand), sentences[0]);
    append_word(script, g_strdelimit(entry, "\n", ' '));
}

void zsh_append(GString *script)
{
    g_string_append(script, "_gpurun_list_subcommands() {\n    subcommands=(\n");
    for (Subcommand each = 0; spec_subcommand_name(each); each++)
        append_summary(script, each);
    g_string_append(script, "    )\n}\n\n_gpurun_list_specs() {\n    case $1 in\n");
    for (Subcommand each = 0; spec_subcommand_name(each); each++)
        append_specs(script, each);
    g_string_append(script, "    esac\n}\n");
}
