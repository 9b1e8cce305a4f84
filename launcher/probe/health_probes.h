/* The command behind each probe. */
#pragma once

#include "launcher/probe/health_run.h"

typedef struct {
    const char *stage;                /* as in "... while gpurun was STAGE" */
    Stream *(*start)(HealthRun *run); /* NULL if there is nothing to probe */
    bool follows;                     /* it needs the earlier answers, or the other hosts' facts */
    bool may_be_slow;                 /* so its silence does not mean that the host hangs */
    double most_seconds;              /* if less than --start-timeout */
} ProbeKind;

extern const ProbeKind probe_kinds[PROBE_COUNT];
