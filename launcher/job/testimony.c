#include "launcher/job/testimony.h"

#include <string.h>

#define COUNTER "oom_kill "

Testimony testimony_read(const char *text)
{
    Testimony testimony = {0};
    const char *first_count = NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        /* A record of /dev/kmsg is "level,number,time,flags;message". */
        const char *semicolon = strchr(*line, ';');
        if (g_str_has_prefix(*line, COUNTER)) {
            first_count = first_count ? first_count : *line;
            testimony.oom_killed = !g_str_equal(first_count, *line);
        } else if (semicolon && strstr(semicolon, "Killed process")) {
            g_strlcpy(testimony.oom_line, semicolon + 1, sizeof testimony.oom_line);
        } else if (semicolon && strstr(semicolon, "NVRM: Xid") && !*testimony.xid_line) {
            g_strlcpy(testimony.xid_line, semicolon + 1, sizeof testimony.xid_line);
        }
    }
    return testimony;
}
