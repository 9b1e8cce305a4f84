/* Any user can read a process's command line, for as long as the job runs. */
#include "launcher/settings/settings.h"

#include <string.h>

void settings_conceal_values(const Settings *settings, char **argv)
{
    char **command = argv + g_strv_length(argv) - g_strv_length(settings->command);
    for (char **word = argv; word < command; word++) {
        if (!g_str_has_prefix(*word, "-x"))
            continue;
        /* Past the = of -x=NAME=VALUE. */
        char *pair = (*word)[2] ? *word + 3 : *++word;
        char *equals = pair ? strchr(pair, '=') : NULL;
        if (equals)
            memset(equals + 1, '*', strlen(equals + 1));
    }
}
