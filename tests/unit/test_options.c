/* What must hold for every row of the option table. */
#include "launcher/spec/choice.h"
#include "launcher/spec/flag.h"
#include "tests/unit/describe.h"

static void every_option_is_in_the_manual(void)
{
    const char *manual = test_read_source("docs/options.md");
    for (const Option *option = options; option->names[0]; option++) {
        const char *terms[] = {option->names[0], option->names[1], option->yaml};
        for (size_t i = 0; i < G_N_ELEMENTS(terms); i++) {
            if (terms[i])
                ASSERT_CONTAINS(manual, test_keep(g_strdup_printf("`%s`", terms[i])));
        }
        if (option->variable)
            ASSERT_CONTAINS(manual, option->variable);
    }
}

static bool is_switch(const Option *option)
{
    return option->kind == OPTION_SWITCH || option->kind == OPTION_CONTROLLER ||
           option->kind == OPTION_IGNORED;
}

static bool stores_its_value(const Option *option)
{
    return option->kind != OPTION_VARIABLE && option->kind != OPTION_SOURCE &&
           option->kind != OPTION_IGNORED;
}

static void rows_are_complete(void)
{
    for (const Option *option = options; option->names[0]; option++) {
        CU_ASSERT_PTR_NULL(option->names[G_N_ELEMENTS(option->names) - 1]);
        for (const char *const *name = option->names; *name; name++)
            CU_ASSERT_PTR_EQUAL(option_named(*name), option);
        CU_ASSERT(option->help || option->topic == TOPIC_HIDDEN);
        if (option->kind == OPTION_UNSUPPORTED)
            continue;
        CU_ASSERT(is_switch(option) == !option->placeholder);
        CU_ASSERT(stores_its_value(option) == (option->field || option->variable));
    }
}

static unsigned count_horovodrun_names(const char *prefix)
{
    unsigned count = 0;
    for (const Option *option = options; option->names[0]; option++) {
        for (const char *const *name = option->names; *name; name++)
            count += !option->own && g_str_has_prefix(*name, prefix);
    }
    return count;
}

static void check_prefixes(const Option *option, const char *name)
{
    for (size_t length = strlen("--x"); length < strlen(name); length++) {
        const char *prefix = test_keep(g_strndup(name, length));
        bool is_taken = g_str_equal(prefix, "--config") || g_str_equal(prefix, "--no-mpi");
        if (is_taken || count_horovodrun_names(prefix) != 1)
            continue;
        Flag flag = {0};
        flag_match(prefix, &flag, NULL);
        ASSERT_TEXT(flag.option ? flag.option->names[0] : prefix, option->names[0]);
    }
}

static void horovodruns_prefixes_keep_their_meaning(void)
{
    for (const Option *option = options; option->names[0]; option++) {
        for (const char *const *name = option->names; *name; name++) {
            if (!option->own && g_str_has_prefix(*name, "--"))
                check_prefixes(option, *name);
        }
    }
}

static void help_is_complete_and_fits_a_terminal(void)
{
    const char *help = test_keep(spec_help(SUBCOMMAND_RUN));
    unsigned common = 0;
    for (const Option *option = options; option->names[0]; option++) {
        if (option->topic != TOPIC_HIDDEN)
            ASSERT_CONTAINS(help, option->help);
        common += option->topic == TOPIC_COMMON;
    }
    ASSERT_NUMBER(common, 10);
    for (Subcommand subcommand = SUBCOMMAND_RUN; subcommand <= SUBCOMMAND_HOSTS; subcommand++) {
        g_auto(GStrv) lines = g_strsplit(test_keep(spec_help(subcommand)), "\n", -1);
        for (char **line = lines; *line; line++)
            ASSERT_TEXT(strlen(*line) > 80 ? *line : NULL, NULL);
    }
}

TESTS(TEST(every_option_is_in_the_manual), TEST(rows_are_complete),
      TEST(horovodruns_prefixes_keep_their_meaning), TEST(help_is_complete_and_fits_a_terminal));
