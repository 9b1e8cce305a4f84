/* What went wrong on one process, and what the user can do about it. */
#pragma once

#include <stdbool.h>

struct problem {
    char message[768]; /* empty when all is well */
    char fix[256];     /* may be empty */
};

/* Returns false, so that a failing function can end with `return problem_set(...)`. */
bool problem_set(struct problem *problem, const char *fix, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Writes "gpurun-allreduce: WHERE: MESSAGE" and the fix to stderr. WHERE may be NULL. */
void problem_print(const struct problem *problem, const char *where);
