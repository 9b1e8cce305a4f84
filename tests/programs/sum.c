/* Adds up the ranks' numbers, which is only right if all are in one job. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size, sum;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    printf("rank %d of %d on %s: sum %d\n", rank, size, host, sum);
    return MPI_Finalize();
}
