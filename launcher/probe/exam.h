/* Takes the looks at one host that the checks need, all at once and under one deadline. */
#pragma once

#include "launcher/probe/facts.h"
#include "launcher/probe/health.h"

typedef struct {
    Survey survey; /* with its facts */
    Looks wanted;

    /* Set before exam_finish(). */
    const Facts *first_facts; /* of the first host; may be NULL */
    const char *interfaces;   /* the job's, with commas; may be NULL */

    Health *health;
    char **environment; /* the job's, with the GPUs that were chosen */
    Stream *streams[LOOK_COUNT];
    gint64 start;
} Exam;

/* Returns at once, so that the looks overlap whatever comes next. */
Exam *exam_start(const Survey *survey, Looks wanted);

/* NULL if the host hangs, for which an error was added to the survey's findings. */
Health *exam_finish(Exam *exam);
void exam_free(Exam *exam);
