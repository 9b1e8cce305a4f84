#include "launcher/report/shell.h"

#include "hostfile/text.h"

#include <string.h>

char *shell_join(char **words)
{
    GString *line = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        /* A leading = is a command's path to zsh, and any = makes the first word an assignment. */
        bool plain = text_is_made_of(*word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+.,/:@=") &&
                     **word != '=' && (word != words || !strchr(*word, '='));
        g_autofree char *quoted = plain ? g_strdup(*word) : g_shell_quote(*word);
        g_string_append_printf(line, "%s%s", word == words ? "" : " ", quoted);
    }
    return g_string_free(line, FALSE);
}
