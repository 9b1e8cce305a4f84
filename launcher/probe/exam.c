#include "launcher/probe/exam.h"

#include "launcher/probe/looks.h"

static void start(Exam *exam, Look look)
{
    if (exam->wanted & LOOKS(look))
        exam->streams[look] = looks[look].start(exam);
}

Exam *exam_start(const Survey *survey, Looks wanted)
{
    const Connection *connection = survey->connection;
    char **environment = g_strdupv(survey->facts->environment);
    if (connection->host->gpus) {
        environment = g_environ_setenv(environment, "CUDA_DEVICE_ORDER", "PCI_BUS_ID", FALSE);
        environment =
            g_environ_setenv(environment, "CUDA_VISIBLE_DEVICES", connection->host->gpus, TRUE);
    }
    Exam *exam = g_new(Exam, 1);
    *exam = (Exam){*survey, wanted, .health = health_new(connection->spec->is_thorough),
                   .environment = environment, .start = g_get_monotonic_time()};
    for (Look look = 0; look < LOOK_COUNT; look++) {
        if (!looks[look].follows)
            start(exam, look);
    }
    return exam;
}

static bool await(Exam *exam, Look look, gint64 since)
{
    const LookKind *kind = &looks[look];
    double seconds = exam->survey.connection->spec->start_timeout;
    if (kind->most_seconds)
        seconds = MIN(seconds, kind->most_seconds);
    Deadline deadline = since + (gint64)(seconds * G_USEC_PER_SEC);
    if (!kind->may_be_slow)
        return connection_wait(exam->survey.connection, exam->streams[look], kind->stage, deadline,
                               exam->survey.findings);
    *exam->survey.connection->stage = kind->stage;
    stream_wait_end(exam->streams[look], deadline);
    return true;
}

static bool was_field_refused(Exam *exam)
{
    const Stream *query = exam->streams[LOOK_GPUS];
    return gpu_query_adapt(&exam->health->query, query->output->str) ||
           gpu_query_adapt(&exam->health->query, query->errors->str);
}

static bool take(Exam *exam, Look look)
{
    gint64 since = looks[look].follows ? g_get_monotonic_time() : exam->start;
    if (looks[look].follows)
        start(exam, look);
    if (!exam->streams[look])
        return true;
    if (!await(exam, look, since))
        return false;
    while (look == LOOK_GPUS && was_field_refused(exam)) {
        stream_close(exam->streams[look]);
        start(exam, look);
        if (!await(exam, look, g_get_monotonic_time()))
            return false;
    }
    if (look == LOOK_CLOCK)
        exam->health->clock_answered = (double)g_get_real_time() / G_USEC_PER_SEC;
    g_autoptr(Stream) stream = g_steal_pointer(&exam->streams[look]);
    int status = stream_status(stream);
    g_autofree char *trouble = status != 0 ? stream_trouble(stream) : NULL;
    health_record(exam->health, look, stream->output, stream->errors->str, status, trouble);
    return true;
}

Health *exam_finish(Exam *exam)
{
    for (Look look = 0; look < LOOK_COUNT; look++) {
        if (!take(exam, look))
            return NULL;
    }
    return g_steal_pointer(&exam->health);
}

void exam_free(Exam *exam)
{
    if (!exam)
        return;
    for (Look look = 0; look < LOOK_COUNT; look++)
        stream_close(exam->streams[look]);
    health_free(exam->health);
    g_strfreev(exam->environment);
    g_free(exam);
}
