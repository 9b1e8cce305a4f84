#include "launcher/probe/health_run.h"

static void start(HealthRun *run, Probe probe)
{
    if (run->wanted & PROBE_BIT(probe))
        run->streams[probe] = probe_kinds[probe].start(run);
}

HealthRun *health_run_start(const Connection *connection, const Facts *facts, ProbeSet wanted)
{
    char **environment = g_strdupv(facts->environment);
    if (connection->host->gpus) {
        environment = g_environ_setenv(environment, "CUDA_DEVICE_ORDER", "PCI_BUS_ID", FALSE);
        environment =
            g_environ_setenv(environment, "CUDA_VISIBLE_DEVICES", connection->host->gpus, TRUE);
    }
    HealthRun *run = g_new(HealthRun, 1);
    *run = (HealthRun){connection,
                       facts,
                       wanted,
                       .health = health_new(connection->spec->is_thorough),
                       .environment = environment,
                       .start = g_get_monotonic_time()};
    for (Probe probe = 0; probe < PROBE_COUNT; probe++) {
        if (!probe_kinds[probe].follows)
            start(run, probe);
    }
    return run;
}

static bool await(HealthRun *run, Probe probe, gint64 since, GPtrArray *findings)
{
    const ProbeKind *kind = &probe_kinds[probe];
    double seconds = run->connection->spec->start_timeout;
    if (kind->most_seconds)
        seconds = MIN(seconds, kind->most_seconds);
    Deadline deadline = since + (gint64)(seconds * G_USEC_PER_SEC);
    if (!kind->may_be_slow)
        return connection_wait(run->connection, run->streams[probe], kind->stage, deadline,
                               findings);
    *run->connection->stage = kind->stage;
    stream_wait_end(run->streams[probe], deadline);
    return true;
}

static bool was_field_refused(HealthRun *run)
{
    const Stream *query = run->streams[PROBE_GPUS];
    return gpu_query_adapt(&run->health->query, query->output->str) ||
           gpu_query_adapt(&run->health->query, query->errors->str);
}

static bool take(HealthRun *run, Probe probe, GPtrArray *findings)
{
    gint64 since = probe_kinds[probe].follows ? g_get_monotonic_time() : run->start;
    if (probe_kinds[probe].follows)
        start(run, probe);
    if (!run->streams[probe])
        return true;
    if (!await(run, probe, since, findings))
        return false;
    while (probe == PROBE_GPUS && was_field_refused(run)) {
        stream_close(run->streams[probe]);
        start(run, probe);
        if (!await(run, probe, g_get_monotonic_time(), findings))
            return false;
    }
    if (probe == PROBE_CLOCK)
        run->health->clock_answered = (double)g_get_real_time() / G_USEC_PER_SEC;
    g_autoptr(Stream) stream = g_steal_pointer(&run->streams[probe]);
    int status = stream_status(stream);
    g_autofree char *trouble = status != 0 ? stream_trouble(stream) : NULL;
    health_record(run->health, probe, stream->output, stream->errors->str, status, trouble);
    return true;
}

Health *health_run_finish(HealthRun *run, GPtrArray *findings)
{
    for (Probe probe = 0; probe < PROBE_COUNT; probe++) {
        if (!take(run, probe, findings))
            return NULL;
    }
    return g_steal_pointer(&run->health);
}

void health_run_free(HealthRun *run)
{
    if (!run)
        return;
    for (Probe probe = 0; probe < PROBE_COUNT; probe++)
        stream_close(run->streams[probe]);
    health_free(run->health);
    g_strfreev(run->environment);
    g_free(run);
}
