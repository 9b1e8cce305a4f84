#include "world.h"

#include "deadline.h"
#include "exchange.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct report {
    char host[HOST_NAME_SIZE];
    struct problem problem;
};

void world_join(struct world *world, int timeout_seconds)
{
    gethostname(world->host, sizeof world->host - 1);
    struct problem problem;
    if (!deadline_start(timeout_seconds, world->host, &problem)) {
        problem_print(&problem, world->host);
        exit(EXIT_FAILURE);
    }

    deadline_enter(STAGE_START);
    exchange_open(world);
}

void world_leave(void)
{
    deadline_enter(STAGE_OTHER_RANKS);
    exchange_close();
}

double world_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void world_abort(const struct world *world, const struct problem *problem)
{
    char where[HOST_NAME_SIZE + 32];
    snprintf(where, sizeof where, "%s (rank %d)", world->host, world->rank);
    problem_print(problem, where);
    exchange_abort();
}

void *world_allocate(const struct world *world, size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        world_abort(world, &(struct problem){.message = "out of memory"});
    return memory;
}

static bool same_problem(const struct report *a, const struct report *b)
{
    return strcmp(a->problem.message, b->problem.message) == 0;
}

/* Lists who shares the first report's problem, as "qs2 (ranks 0-3), qs3 (rank 4)". */
static void list_sufferers(FILE *list, const struct report *reports, int first, int count)
{
    for (int start = first; start < count; start++) {
        if (!same_problem(&reports[first], &reports[start]))
            continue;
        int end = start;
        while (end + 1 < count && same_problem(&reports[first], &reports[end + 1]) &&
               strcmp(reports[start].host, reports[end + 1].host) == 0)
            end++;
        fprintf(list, "%s%s ", start == first ? "" : ", ", reports[start].host);
        if (end == start)
            fprintf(list, "(rank %d)", start);
        else
            fprintf(list, "(ranks %d-%d)", start, end);
        start = end;
    }
}

static void print_reports(const struct report *reports, int count)
{
    for (int rank = 0; rank < count; rank++) {
        int first = 0;
        while (!same_problem(&reports[first], &reports[rank]))
            first++;
        if (first < rank || !reports[rank].problem.message[0])
            continue;
        char *where = NULL;
        size_t length;
        FILE *list = open_memstream(&where, &length);
        if (list) {
            list_sufferers(list, reports, rank, count);
            fclose(list);
        }
        problem_print(&reports[rank].problem, where);
        free(where);
    }
}

bool world_agree(const struct world *world, const struct problem *problem)
{
    if (world_reduce(world, problem->message[0] != '\0', COMBINE_SUM) == 0)
        return true;
    struct report report = {.problem = *problem};
    memcpy(report.host, world->host, sizeof report.host);
    struct report *reports = world_gather(world, &report, sizeof report);
    if (reports)
        print_reports(reports, world->size);
    free(reports);
    return false;
}

void world_barrier(void)
{
    deadline_enter(STAGE_OTHER_RANKS);
    exchange_barrier();
}

void world_reduce_each(const struct world *world, double *values, size_t count,
                       enum combination combination)
{
    double *all = world_gather(world, values, count * sizeof *values);
    for (size_t i = count; all && i < count * world->size; i++) {
        double *value = &values[i % count];
        *value = combination == COMBINE_SUM   ? *value + all[i]
                 : combination == COMBINE_MIN ? fmin(*value, all[i])
                                              : fmax(*value, all[i]);
    }
    free(all);
    world_broadcast(values, count * sizeof *values);
}

double world_reduce(const struct world *world, double value, enum combination combination)
{
    world_reduce_each(world, &value, 1, combination);
    return value;
}

void world_broadcast(void *data, size_t size)
{
    deadline_enter(STAGE_OTHER_RANKS);
    exchange_broadcast(data, size);
}

void *world_gather(const struct world *world, const void *data, size_t size)
{
    void *all = world->rank == 0 ? world_allocate(world, world->size, size) : NULL;
    deadline_enter(STAGE_OTHER_RANKS);
    exchange_gather(data, all, size);
    return all;
}

void *world_share(const struct world *world, const void *data, size_t size)
{
    void *all = world_gather(world, data, size);
    if (!all)
        all = world_allocate(world, world->size, size);
    world_broadcast(all, world->size * size);
    return all;
}
