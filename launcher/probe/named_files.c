#include "launcher/probe/named_files.h"

#include "base/argv.h"

#include <string.h>

#define WRITING "o out outfile output outputs save dump write export dest"
#define WRITTEN \
    WRITING " log logs logfile result results metrics report stats checkpoint checkpoints ckpt"

static bool has_word(const char *text, const char *words)
{
    g_autofree char *letters = g_strcanon(g_ascii_strdown(text, -1), G_CSET_a_2_z, ' ');
    g_auto(GStrv) parts = g_strsplit(letters, " ", -1);
    return any_word_matches(parts, words);
}

static void add(GPtrArray *files, const char *option, const char *path)
{
    if (!*path || has_word(option, WRITING) || g_str_has_suffix(option, ">"))
        return;
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *both = g_strjoin(" ", option, name, NULL);
    bool is_called_config = has_word(both, "conf *config configs cfg deepspeed");
    if (!is_called_config && has_word(both, WRITTEN))
        return;
    NamedFile *file = g_new(NamedFile, 1);
    *file = (NamedFile){g_strdup(path),
                        is_called_config ||
                            word_matches(name, "*.yaml *.yml *.toml *.ini *.gin *.py *.sh")};
    g_ptr_array_add(files, file);
}

static void add_words(GPtrArray *files, char **words)
{
    for (const char *before = ""; *words; before = *words++) {
        const char *word = *words, *equals = strchr(word, '=');
        g_auto(GStrv) inner = NULL;
        if (word_matches(before, "-c -lc -ec") && strchr(word, ' ') &&
            g_shell_parse_argv(word, NULL, &inner, NULL)) {
            add_words(files, inner);
        } else if (equals) {
            g_autofree char *key = g_strndup(word, equals - word);
            add(files, key, equals + 1);
        } else if (*word != '-') {
            bool is_option = (*before == '-' && !strchr(before, '=')) || strchr(before, '>');
            /* Python's argparse reads more arguments from @FILE. */
            add(files, is_option ? before : "", word + (*word == '@'));
        }
    }
}

static void free_file(void *file)
{
    g_free(((NamedFile *)file)->path);
    g_free(file);
}

GPtrArray *named_files_find(char **command)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);
    add_words(files, command);
    return files;
}
