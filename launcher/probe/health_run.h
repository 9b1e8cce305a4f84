/* Runs the probes that the checks need on one host, all at once and under one deadline. */
#pragma once

#include "launcher/probe/health.h"
#include "launcher/probe/prober.h"

typedef struct {
    const Connection *connection;
    const Facts *facts;
    ProbeSet wanted;

    /* Set before health_run_finish(). */
    const Facts *first_facts; /* of the first host; may be NULL */
    const char *interfaces;   /* the job's, with commas; may be NULL */

    Health *health;
    char **environment; /* the job's, with the GPUs that were chosen */
    Stream *streams[PROBE_COUNT];
    gint64 start;
} HealthRun;

/* Returns at once, so that the probes overlap whatever comes next. */
HealthRun *health_run_start(const Connection *connection, const Facts *facts, ProbeSet wanted);

/* NULL if the host hangs, for which an error was added to the findings. */
Health *health_run_finish(HealthRun *run, GPtrArray *findings);
void health_run_free(HealthRun *run);

/* The command behind each probe, in health_probes.c. */
typedef struct {
    const char *stage;                /* as in "... while gpurun was STAGE" */
    Stream *(*start)(HealthRun *run); /* NULL if there is nothing to probe */
    bool follows;                     /* it needs the earlier answers, or the other hosts' facts */
    bool may_be_slow;                 /* so its silence does not mean that the host hangs */
    double most_seconds;              /* if less than --start-timeout */
} ProbeKind;

extern const ProbeKind probe_kinds[PROBE_COUNT];
