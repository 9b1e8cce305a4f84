/* A real MPI job that behaves as its first argument says. Each rank prints "ready PID" once all
 * have met, except for `once`.
 *
 *   once             one allreduce
 *   rounds N         N of them, 10 ms apart; then "done"
 *   until FILE       the same until the file exists
 *   checkpoint S     waits for a signal; rank 0 leaves at once, and the rest take S seconds to save
 *   abort|crash|leave RANK   that rank ends so, while the others wait for it */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t signal_count, last_signal;

static void count_signal(int number)
{
    signal_count++;
    last_signal = number;
}

static int count_ranks(void)
{
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static void rest(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

static _Noreturn void checkpoint(int rank, long seconds)
{
    while (!signal_count)
        rest(10);
    rest(rank == 0 ? 0 : seconds * 1000);
    printf("saved after %d of signal %d\n", (int)signal_count, (int)last_signal);
    exit(EXIT_SUCCESS);
}

static void end_badly(const char *how)
{
    fprintf(stderr, "about to %s\n", how);
    if (strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(how, "crash") == 0)
        raise(SIGSEGV);
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "once";
    long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    int rank = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(scenario, "checkpoint") == 0) {
        struct sigaction action = {.sa_handler = count_signal};
        sigaction(SIGINT, &action, NULL);
        sigaction(SIGTERM, &action, NULL);
        sigaction(SIGHUP, &action, NULL);
    }
    int count = count_ranks();
    if (strcmp(scenario, "once") == 0) {
        if (rank == 0)
            printf("%d ranks\n", count);
        return MPI_Finalize();
    }
    printf("ready %d\n", (int)getpid());
    if (strcmp(scenario, "checkpoint") == 0)
        checkpoint(rank, number);
    if (strcmp(scenario, "until") == 0) {
        for (int anyone_saw = 0; !anyone_saw; rest(20)) {
            int saw = access(argv[2], F_OK) == 0;
            MPI_Allreduce(&saw, &anyone_saw, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        }
        return MPI_Finalize();
    }
    if (strcmp(scenario, "rounds") != 0 && rank == number)
        end_badly(scenario);
    for (long round = 0; round < number || strcmp(scenario, "rounds") != 0; round++) {
        count_ranks();
        rest(10);
    }
    puts("done");
    return MPI_Finalize();
}
