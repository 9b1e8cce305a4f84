#include "launcher/job/kernel_log.h"

#include <string.h>

#define COUNTER "oom_kill "

KernelLog kernel_log_read(const char *text)
{
    KernelLog log = {0};
    const char *first_count = NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        /* A record of /dev/kmsg is "level,number,time,flags;message". */
        const char *semicolon = strchr(*line, ';');
        if (g_str_has_prefix(*line, COUNTER)) {
            first_count = first_count ? first_count : *line;
            log.oom_killed = !g_str_equal(first_count, *line);
        } else if (semicolon && strstr(semicolon, "Killed process")) {
            g_strlcpy(log.oom_line, semicolon + 1, sizeof log.oom_line);
        } else if (semicolon && strstr(semicolon, "NVRM: Xid") && !*log.xid_line) {
            g_strlcpy(log.xid_line, semicolon + 1, sizeof log.xid_line);
        }
    }
    return log;
}
