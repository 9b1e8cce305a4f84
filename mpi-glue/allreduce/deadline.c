#include "deadline.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TICKS_PER_SECOND = 10,
    /* Ranks that only wait for others give up later, so that the stuck one gets to speak. */
    BYSTANDER_SECONDS = 30
};

static const char mpi_fix[] =
    "check that every host is up and reaches the others over TCP, or raise --timeout";
static const char nccl_fix[] = "check the firewall and NCCL_SOCKET_IFNAME, or raise --timeout; "
                               "NCCL_DEBUG=INFO shows where NCCL waits";

static const struct {
    const char *name;
    const char *fix;
    int extra_seconds;
} stages[] = {
    [STAGE_START] = {"finding the other ranks", mpi_fix, 0},
    [STAGE_OTHER_RANKS] = {"waiting for the other ranks", mpi_fix, BYSTANDER_SECONDS},
    [STAGE_DRIVER] = {"a call to the CUDA driver", "check nvidia-smi and dmesg on that host", 0},
    [STAGE_NCCL_SETUP] = {"NCCL's set-up", nccl_fix, 0},
    [STAGE_NCCL_ALLREDUCE] = {"ncclAllReduce", nccl_fix, 0},
    [STAGE_MPI_ALLREDUCE] = {"MPI_Allreduce", mpi_fix, 0},
    [STAGE_NCCL_SHUTDOWN] = {"NCCL's shutdown", nccl_fix, 0},
};

static struct {
    int seconds;
    const char *host;
    atomic_int stage;
    atomic_long ticks; /* since the stage began */
} watch;

static void *keep_time(void *unused)
{
    (void)unused;
    int stage;
    long limit;
    do {
        usleep(1000000 / TICKS_PER_SECOND);
        stage = watch.stage;
        limit = (long)watch.seconds + stages[stage].extra_seconds;
    } while (watch.ticks++ < limit * TICKS_PER_SECOND);

    struct problem problem;
    problem_set(&problem, stages[stage].fix, "%s did not finish within %ld s", stages[stage].name,
                limit);
    problem_print(&problem, watch.host);
    _exit(EXIT_FAILURE);
}

bool deadline_start(int seconds, const char *host, struct problem *problem)
{
    if (seconds == 0)
        return true;
    watch.seconds = seconds;
    watch.host = host;
    pthread_t thread;
    int error = pthread_create(&thread, NULL, keep_time, NULL);
    if (error)
        return problem_set(problem, "raise the limit on processes (ulimit -u)",
                           "cannot start a thread: %s", strerror(error));
    pthread_detach(thread);
    return true;
}

void deadline_enter(enum stage stage)
{
    atomic_store_explicit(&watch.ticks, 0, memory_order_relaxed);
    atomic_store_explicit(&watch.stage, stage, memory_order_release);
}
