#include "problem.h"

#include "program.h"

#include <stdarg.h>
#include <stdio.h>

bool problem_set(struct problem *problem, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->message, sizeof problem->message, format, arguments);
    va_end(arguments);
    snprintf(problem->fix, sizeof problem->fix, "%s", fix);
    return false;
}

static bool is_warning(enum problem_kind kind)
{
    return kind == PROBLEM_SOCKETS || kind == PROBLEM_SLOW || kind == PROBLEM_DIP;
}

void problem_print(const struct problem *problem, const char *where)
{
    /* One write, so that the lines of different ranks do not mix. */
    fprintf(stderr, PROGRAM_NAME ": %s%s%s%s%s%s\n", is_warning(problem->kind) ? "warning: " : "",
            where ? where : "", where ? ": " : "", problem->message,
            problem->fix[0] ? "\n  fix: " : "", problem->fix);
}
