#include "../exchange.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static MPI_Comm status_comm = MPI_COMM_NULL;

bool exchange_is_first_process(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *rank = getenv(variables[i]);
        if (rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}

void exchange_print_version(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(text, &length);
    printf("with %.*s\n", (int)strcspn(text, ",\n"), text);
}

void exchange_open(struct world *world)
{
    /* Open MPI spins while it waits. Where ranks share cores, each message then costs a whole
     * time slice; where they do not, yielding costs next to nothing. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);

    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->size);
    world->can_send_status = provided == MPI_THREAD_MULTIPLE;
    MPI_Comm_dup(MPI_COMM_WORLD, &status_comm);

    MPI_Comm local;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    MPI_Comm_rank(local, &world->local_rank);
    MPI_Comm_size(local, &world->local_size);
    MPI_Allreduce(&world->rank, &world->leader, 1, MPI_INT, MPI_MIN, local);
    MPI_Comm_free(&local);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the other exchange writes to it. */
bool exchange_find_absent(bool *absent)
{
    (void)absent;
    return false;
}

void exchange_gather(const void *data, void *all, size_t size)
{
    MPI_Gather(data, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

void exchange_broadcast(void *data, size_t size)
{
    MPI_Bcast(data, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

void exchange_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

void exchange_close(void)
{
    MPI_Comm_free(&status_comm);
    MPI_Finalize();
}

void exchange_send_status(const void *data, size_t size)
{
    MPI_Send(data, (int)size, MPI_BYTE, 0, 0, status_comm);
}

int exchange_receive_status(void *data, size_t size)
{
    int is_waiting;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, status_comm, &is_waiting, &status);
    if (!is_waiting)
        return -1;
    MPI_Recv(data, (int)size, MPI_BYTE, status.MPI_SOURCE, 0, status_comm, MPI_STATUS_IGNORE);
    return status.MPI_SOURCE;
}
