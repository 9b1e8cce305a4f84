#include "world.h"

#include "deadline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

    /* Open MPI spins while it waits. Where ranks share cores, each message then costs a whole
     * time slice; where they do not, yielding costs next to nothing. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);

    deadline_enter(STAGE_MPI_START);
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &world->local);
    MPI_Comm_rank(world->local, &world->local_rank);
    MPI_Comm_size(world->local, &world->local_size);
}

void world_leave(struct world *world)
{
    deadline_enter(STAGE_OTHER_RANKS);
    MPI_Comm_free(&world->local);
    MPI_Finalize();
}

void world_abort(const struct world *world, const struct problem *problem)
{
    char where[HOST_NAME_SIZE + 32];
    snprintf(where, sizeof where, "%s (rank %d)", world->host, world->rank);
    problem_print(problem, where);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _exit(EXIT_FAILURE);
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
    if (world_reduce(problem->message[0] != '\0', MPI_SUM) == 0)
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
    MPI_Barrier(MPI_COMM_WORLD);
}

double world_reduce(double value, MPI_Op op)
{
    deadline_enter(STAGE_OTHER_RANKS);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return value;
}

void world_broadcast(void *data, size_t size)
{
    deadline_enter(STAGE_OTHER_RANKS);
    MPI_Bcast(data, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

void *world_gather(const struct world *world, const void *data, size_t size)
{
    void *all = world->rank == 0 ? world_allocate(world, world->size, size) : NULL;
    deadline_enter(STAGE_OTHER_RANKS);
    MPI_Gather(data, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
    return all;
}

void *world_gather_local(const struct world *world, const void *data, size_t size)
{
    void *all = world_allocate(world, world->local_size, size);
    deadline_enter(STAGE_OTHER_RANKS);
    MPI_Allgather(data, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, world->local);
    return all;
}
