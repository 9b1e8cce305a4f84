#include "base/argv.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

GPtrArray *argv_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void argv_add(GPtrArray *argv, ...)
{
    va_list words;
    va_start(words, argv);
    for (const char *word; (word = va_arg(words, const char *));)
        g_ptr_array_add(argv, g_strdup(word));
    va_end(words);
}

void argv_add_printf(GPtrArray *argv, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(argv, g_strdup_vprintf(format, values));
    va_end(values);
}

void argv_add_all(GPtrArray *argv, char **words)
{
    for (; words && *words; words++)
        argv_add(argv, *words, NULL);
}

char **argv_finish(GPtrArray *argv)
{
    g_ptr_array_add(argv, NULL);
    return (char **)g_ptr_array_free(argv, FALSE);
}

char *argv_to_shell(char **words)
{
    GString *text = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        /* zsh expands a word that starts with =. */
        bool plain = **word != '=' &&
                     text_is_made_of(*word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%");
        g_autofree char *quoted = plain ? g_strdup(*word) : g_shell_quote(*word);
        g_string_append_printf(text, "%s%s", word == words ? "" : " ", quoted);
    }
    return g_string_free(text, FALSE);
}

bool word_matches(const char *word, const char *patterns)
{
    for (const char *next = patterns; next && *next; next += strspn(next, " ")) {
        size_t length = strcspn(next, " ");
        if (*next == *word || *next == '*') {
            g_autofree char *pattern = g_strndup(next, length);
            if (fnmatch(pattern, word, 0) == 0)
                return true;
        }
        next += length;
    }
    return false;
}

bool any_word_matches(char **words, const char *patterns)
{
    for (; words && *words; words++) {
        if (word_matches(*words, patterns))
            return true;
    }
    return false;
}
