#include "mpi-glue/user_options.h"

#include "base/argv.h"
#include "base/text.h"

#include <string.h>

static void user_option_free(void *data)
{
    UserOption *option = data;
    g_free(option->name);
    g_ptr_array_unref(option->values);
    g_free(option);
}

static bool is_option(const char *word)
{
    return word[0] == '-' && g_ascii_isalpha(word[strspn(word, "-")]);
}

static bool is_pair(const UserOption *option, const char *pairs)
{
    return option->name && word_matches(option->name, pairs);
}

/* Hydra also takes a pair as the one word NAME=VALUE. */
static bool lacks_value(const UserOption *option)
{
    return option->values->len == 1 && !strchr(option->values->pdata[0], '=');
}

static UserOption *read_option(char ***cursor, const char *pairs)
{
    char **word = *cursor;
    UserOption *option = g_new0(UserOption, 1);
    option->values = argv_new();
    if (is_option(*word)) {
        g_auto(GStrv) parts = g_strsplit(*word + strspn(*word, "-"), "=", 2);
        option->name = g_strdup(parts[0]);
        argv_add_all(option->values, parts + 1);
        word++;
    }
    while (*word && (!is_option(*word) || (is_pair(option, pairs) && lacks_value(option))))
        argv_add(option->values, *word++, NULL);
    *cursor = word;
    return option;
}

static void forget_earlier_pair(GPtrArray *options, const UserOption *later, const char *pairs)
{
    if (!is_pair(later, pairs) || later->values->len == 0)
        return;
    for (unsigned i = 0; i < options->len; i++) {
        const UserOption *earlier = options->pdata[i];
        if (is_pair(earlier, pairs) && earlier->values->len == 2 &&
            g_str_equal(earlier->values->pdata[0], later->values->pdata[0])) {
            g_ptr_array_remove_index(options, i);
            return;
        }
    }
}

GPtrArray *user_options_read(const MpiJob *job, const char *pairs)
{
    GPtrArray *options = g_ptr_array_new_with_free_func(user_option_free);
    char **lists[] = {job->binding_args, job->mpi_args};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (char **word = lists[i]; word && *word;) {
            UserOption *option = read_option(&word, pairs);
            forget_earlier_pair(options, option, pairs);
            g_ptr_array_add(options, option);
        }
    }
    return options;
}

bool user_options_have(const GPtrArray *options, const char *names)
{
    for (unsigned i = 0; i < options->len; i++) {
        const UserOption *option = options->pdata[i];
        if (option->name && word_matches(option->name, names))
            return true;
    }
    return false;
}

const Reserved *reserved_find(const Reserved *table, const char *name)
{
    for (; name && table->names; table++) {
        if (word_matches(name, table->names))
            return table;
    }
    return NULL;
}

bool user_option_refuse(GError **error, const char *word, const char *advice)
{
    return input_error_about(error, word, "cannot be in --mpi-args or --binding-args: %s", advice);
}

bool user_options_add(GPtrArray *argv, const GPtrArray *options, const Reserved *table,
                      const char *dashes, GError **error)
{
    for (unsigned i = 0; i < options->len; i++) {
        const UserOption *option = options->pdata[i];
        g_autofree char *flag =
            option->name ? g_strconcat(option->name[1] ? dashes : "-", option->name, NULL) : NULL;
        const Reserved *reserved = reserved_find(table, option->name);
        if (reserved && reserved->advice)
            return user_option_refuse(error, flag, reserved->advice);
        if (g_ptr_array_find_with_equal_func(option->values, ":", g_str_equal, NULL))
            return user_option_refuse(error, ":", ADVICE_PROGRAM);
        if (reserved)
            continue;
        argv_add(argv, flag, NULL);
        for (unsigned value = 0; value < option->values->len; value++)
            argv_add(argv, option->values->pdata[value], NULL);
    }
    return true;
}
