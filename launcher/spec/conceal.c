/* Any user can read a process's command line, for as long as the job runs. */
#include "launcher/spec/spec.h"

#include <string.h>

void spec_conceal_values(const JobSpec *spec, char **argv)
{
    char **command = argv + g_strv_length(argv) - g_strv_length(spec->command);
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
