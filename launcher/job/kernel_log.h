/* What a host's kernel reported during the job, as the kernel-log applet prints it. Pure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    bool oom_killed;    /* some process of the host */
    char oom_line[256]; /* the kernel's last line on that; empty if its log cannot be read */
    char xid_line[256]; /* the first new one, or empty */
} KernelLog;

KernelLog kernel_log_read(const char *text);
