#include "launcher/spec/choice.h"

#include "base/text.h"
#include "launcher/spec/file.h"
#include "launcher/spec/value.h"

static void choice_free(gpointer data)
{
    Choice *choice = data;
    g_free(choice->spelling);
    g_free(choice->value);
    g_free(choice->file);
    g_free(choice);
}

GPtrArray *choices_new(void)
{
    return g_ptr_array_new_with_free_func(choice_free);
}

Choice *choices_add(GPtrArray *choices, const Choice *choice)
{
    Choice *copy = g_new(Choice, 1);
    *copy = *choice;
    copy->spelling = g_strdup(choice->spelling);
    copy->value = g_strdup(choice->value);
    copy->file = g_strdup(choice->file);
    g_ptr_array_add(choices, copy);
    return copy;
}

const Choice *choices_find(const GPtrArray *choices, const char *name)
{
    const Option *option = option_named(name);
    for (unsigned i = choices->len; i-- > 0;) {
        const Choice *choice = choices->pdata[i];
        if (choice->option == option)
            return choice;
    }
    return NULL;
}

/* "gloo = false" in a file does not stand against "mpi = true". */
static bool is_switched_off(const Choice *choice)
{
    bool on = true;
    return !choice->option->placeholder && value_to_bool(choice->value, &on, NULL) && !on;
}

bool choices_check_exclusive(const GPtrArray *choices, GError **error)
{
    g_autoptr(GHashTable) first_in_group = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < choices->len; i++) {
        Choice *choice = choices->pdata[i];
        const char *group = choice->option->exclusive;
        if (!group || is_switched_off(choice))
            continue;
        const Choice *first = g_hash_table_lookup(first_in_group, group);
        if (first && first->option != choice->option) {
            input_error(error, "not allowed with %s", first->spelling);
            return choice_locate_error(choice, error);
        }
        g_hash_table_insert(first_in_group, (char *)group, choice);
    }
    return true;
}

bool choice_locate_error(const Choice *choice, GError **error)
{
    input_error_locate(error, choice->spelling, 0);
    if (choice->file)
        input_error_locate(error, choice->file, choice->line);
    return false;
}

char *choice_path(const Choice *choice)
{
    return file_resolve(choice->value, choice->layer == LAYER_INI ? choice->file : NULL);
}

const Option *option_named(const char *name)
{
    for (const Option *option = options; option->names[0]; option++) {
        if (g_strv_contains(option->names, name))
            return option;
    }
    return NULL;
}
