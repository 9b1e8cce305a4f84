/* What a host knows of why a process died, from the witness applet. Pure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    bool oom_killed;    /* some process of the host, during the job */
    char oom_line[256]; /* the kernel's last word on that; empty if its log cannot be read */
    char xid_line[256]; /* the first new one, or empty */
} Testimony;

Testimony testimony_read(const char *text);
