#include "packaging/formats.h"
#include "packaging/usage.h"

/* Otherwise roff would set dashes and quotes that a shell does not take. */
static void append_text(GString *page, const char *text)
{
    static const char *const escapes[G_MAXUINT8 + 1] = {
        ['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    for (; *text; text++) {
        if (*text == '.' && page->str[page->len - 1] == '\n')
            g_string_append(page, "\\&");
        if (escapes[(guchar)*text])
            g_string_append(page, escapes[(guchar)*text]);
        else
            g_string_append_c(page, *text);
    }
}

static void append_between(GString *page, const char *before, const char *text, const char *after)
{
    g_string_append(page, before);
    append_text(page, text);
    g_string_append(page, after);
}

static void append_subcommand(GString *page, Subcommand subcommand)
{
    append_between(page, ".SS gpurun ", spec_subcommand_name(subcommand), "\n");
    g_auto(GStrv) paragraphs = usage_paragraphs(subcommand);
    for (char **paragraph = paragraphs + 1; *paragraph; paragraph++) {
        bool is_example = **paragraph == ' ';
        g_string_append(page, paragraph > paragraphs + 1 ? ".PP\n" : "");
        append_between(page, is_example ? ".EX\n" : "", *paragraph, is_example ? "\n.EE\n" : "\n");
    }
}

static void append_option(GString *page, const Option *option)
{
    g_string_append(page, ".TP\n");
    for (const char *const *name = option->names; *name; name++)
        append_between(page, name == option->names ? "\\fB" : ", \\fB", *name, "\\fR");
    if (option->placeholder)
        append_between(page, " \\fI", option->placeholder, "\\fR");
    append_between(page, "\n", option->help, "\n");
}

void man_append(GString *page)
{
    g_string_append(page, ".TH GPURUN 1 \"\" \"gpurun " GPURUN_VERSION "\" \"User Commands\"\n"
                          ".nr HY 0\n.nh\n.ad l\n"
                          ".SH NAME\n"
                          "gpurun \\- check GPU servers over SSH, and launch a job on them\n"
                          ".SH SYNOPSIS\n.nf\n");
    append_between(page, ".ds manual ", MANUAL_FOLDER, "\n");
    for (Subcommand each = 0; spec_subcommand_name(each); each++) {
        g_autofree char *synopsis = usage_synopsis(each);
        append_between(page, "", synopsis, "\n");
    }
    g_string_append(page, ".fi\n.SH SUBCOMMANDS\n");
    for (Subcommand each = 0; spec_subcommand_name(each); each++)
        append_subcommand(page, each);
    g_string_append(page, ".SH OPTIONS\n");
    for (OptionTopic topic = TOPIC_COMMON; topic < TOPIC_COUNT; topic++) {
        append_between(page, ".SS ", help_topic_title(topic), "\n");
        for (const Option *option = options; option->names[0]; option++) {
            if (option->topic == topic)
                append_option(page, option);
        }
    }
}
