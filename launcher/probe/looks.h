/* The command behind each look. */
#pragma once

#include "launcher/probe/exam.h"

typedef struct {
    const char *stage;            /* as in "... while gpurun was STAGE" */
    Stream *(*start)(Exam *exam); /* NULL if there is nothing to look at */
    bool follows;                 /* it needs the earlier answers, or the other hosts' facts */
    bool may_be_slow;             /* so its silence does not mean that the host hangs */
    double most_seconds;          /* if less than --start-timeout */
} LookKind;

extern const LookKind looks[LOOK_COUNT];
