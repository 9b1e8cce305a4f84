#include "world.h"

#include "deadline.h"
#include "exchange.h"
#include "report.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void world_abort(const struct world *world, const struct problem *problem)
{
    report_problem_of(world, problem, world->rank);
    _exit(EXIT_FAILURE);
}

static void *require_memory(const struct world *world, void *memory)
{
    if (!memory)
        world_abort(world, &(struct problem){.message = "out of memory"});
    return memory;
}

void *world_allocate(const struct world *world, size_t count, size_t size)
{
    return require_memory(world, calloc(count, size));
}

void *world_grow(const struct world *world, void *array, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? require_memory(world, realloc(array, (count ? 2 * count : 1) * size)) : array;
}

void world_start_thread(const struct world *world, void *(*function)(void *unused))
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, function, NULL);
    if (error) {
        struct problem problem = {0};
        problem_set(&problem, "raise the limit on processes (ulimit -u)",
                    "cannot start a thread: %s", strerror(error));
        world_abort(world, &problem);
    }
    pthread_detach(thread);
}

void world_gather_hosts(struct world *world)
{
    struct process own = {0};
    memcpy(own.host, world->host, sizeof own.host);
    struct process *all = world_gather(world, &own, sizeof own);
    for (int rank = 0; all && rank < world->size; rank++)
        all[rank].host[sizeof own.host - 1] = '\0';
    world->processes = all;
    world->host_count = (int)world_reduce(world, world->local_rank == 0, COMBINE_SUM);
}

static void report_each_once(const struct world *world, struct problem *problems)
{
    bool *shares = world_allocate(world, world->size, sizeof *shares);
    for (int first = 0; first < world->size; first++) {
        struct problem problem = problems[first];
        if (!problem.message[0])
            continue;
        problem.message[sizeof problem.message - 1] = problem.fix[sizeof problem.fix - 1] = '\0';
        for (int rank = 0; rank < world->size; rank++) {
            shares[rank] = strcmp(problems[rank].message, problem.message) == 0 &&
                           strcmp(problems[rank].fix, problem.fix) == 0;
            if (shares[rank])
                problems[rank].message[0] = '\0';
        }
        report_problem(world, &problem, shares);
    }
    free(shares);
}

bool world_agree(const struct world *world, const struct problem *problem)
{
    if (world_reduce(world, problem->message[0] != '\0', COMBINE_SUM) == 0)
        return true;
    struct problem *problems = world_gather(world, problem, sizeof *problem);
    if (problems)
        report_each_once(world, problems);
    free(problems);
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
