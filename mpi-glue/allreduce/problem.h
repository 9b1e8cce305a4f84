/* What went wrong, and what the user can do about it. */
#pragma once

#include <stdbool.h>

/* gpurun makes a finding of each kind but the last. */
enum problem_kind {
    PROBLEM_FAILED,
    PROBLEM_NO_GPU,
    PROBLEM_NO_GPU_FOR_OPTION,
    PROBLEM_SPAN,
    PROBLEM_TIMEOUT,
    PROBLEM_WRONG,
    PROBLEM_GATE,
    PROBLEM_SOCKETS,
    PROBLEM_SLOW,
    PROBLEM_DIP,
    PROBLEM_LOST_PEER /* which is the fault of another process */
};

struct problem {
    char message[768]; /* empty when all is well */
    char fix[256];     /* may be empty */
    enum problem_kind kind;
    char unknown_option[64]; /* its name, if that is the problem */
};

/* Returns false, so that a failing function can end with `return problem_set(...)`. It leaves the
 * kind as it is. */
bool problem_set(struct problem *problem, const char *fix, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Writes "gpurun-allreduce: WHERE: MESSAGE" and the fix to stderr. WHERE may be NULL. */
void problem_print(const struct problem *problem, const char *where);
