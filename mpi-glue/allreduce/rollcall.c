#include "rollcall.h"

#include "announce.h"
#include "deadline.h"
#include "exchange.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* In seconds. */
#define NOTE_INTERVAL 0.5
#define ANSWER_TIME 5.0
/* The others give up later than rank 0, so that it gets to speak. */
#define LEAST_PATIENCE (2 * ANSWER_TIME)
#define PATIENCE_PER_TIMEOUT 0.25

enum {
    SILENT = -1
};

static const char mpi_fix[] =
    "check that every host is up and reaches the others over TCP, or raise --timeout";
static const char nccl_fix[] = "check the firewall and NCCL_SOCKET_IFNAME, or raise --timeout; "
                               "NCCL_DEBUG=INFO shows where NCCL waits";
static const char silence_fix[] = "look there for a stopped or swapping process, a hung driver or "
                                  "a dead link: ps, dmesg and ip link show them";

static const struct {
    const char *name, *fix;
} stages[STAGE_COUNT] = {
    [STAGE_START] = {"finding the other ranks", mpi_fix},
    [STAGE_DRIVER] = {"a call to the CUDA driver", "check nvidia-smi and dmesg on that host"},
    [STAGE_NCCL_SETUP] = {"NCCL's set-up", nccl_fix},
    [STAGE_NCCL_COLLECTIVE] = {"NCCL's collective", nccl_fix},
    [STAGE_MPI_COLLECTIVE] = {"MPI's collective", mpi_fix},
    [STAGE_NCCL_SHUTDOWN] = {"NCCL's shutdown", nccl_fix},
    [STAGE_OTHER_RANKS] = {"waiting for the other ranks", mpi_fix},
};

static const struct world *job;
static int timeout;
static atomic_int *answers; /* on rank 0: each rank's stage, or SILENT */
static atomic_bool is_open;
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

static void pass_notes(void)
{
    int stage = deadline_stage();
    if (job->rank != 0 && deadline_stage_age() >= NOTE_INTERVAL)
        exchange_send_note(&stage, sizeof stage);
    for (int rank; job->rank == 0 && (rank = exchange_receive_note(&stage, sizeof stage)) >= 0;)
        if (stage >= 0 && stage < STAGE_COUNT)
            answers[rank] = stage;
}

/* Not the timekeeper's work, because sending can block. */
static void *keep_in_touch(void *unused)
{
    while (is_open) {
        usleep((useconds_t)(NOTE_INTERVAL * 1e6));
        pthread_mutex_lock(&notes_lock);
        if (is_open)
            pass_notes();
        pthread_mutex_unlock(&notes_lock);
    }
    return unused;
}

static int earliest_answer(void)
{
    int earliest = STAGE_COUNT;
    for (int rank = 0; rank < job->size; rank++)
        earliest = answers[rank] < earliest ? answers[rank] : earliest;
    return earliest;
}

static void call_the_roll(enum stage own)
{
    for (int rank = 0; rank < job->size; rank++)
        answers[rank] = rank == 0 ? (int)own : SILENT;
    for (double end = seconds_now() + ANSWER_TIME;
         earliest_answer() == SILENT && seconds_now() < end;)
        usleep(10000);
}

static void blame(enum stage stage, const char *fix, const bool *guilty, const char *guilt)
{
    char ranks[256];
    announce_list_ranks(job, guilty, ranks, sizeof ranks);
    struct problem problem = {.kind = PROBLEM_TIMEOUT};
    problem_set(&problem, fix, "%s did not finish within %d s: %s %s", stages[stage].name, timeout,
                ranks, guilt);
    announce(job, &problem, guilty);
}

static void blame_nobody(enum stage stage, const char *remark)
{
    struct problem problem = {.kind = PROBLEM_TIMEOUT};
    problem_set(&problem, stages[stage].fix, "%s did not finish within %d s%s", stages[stage].name,
                timeout, remark);
    announce(job, &problem, NULL);
}

static void judge_answers(enum stage own, bool *guilty)
{
    call_the_roll(own);
    int earliest = earliest_answer(), count = 0;
    for (int rank = 0; rank < job->size; rank++) {
        guilty[rank] = answers[rank] == earliest;
        count += guilty[rank];
    }
    if (earliest == SILENT)
        blame(own, silence_fix, guilty, "did not arrive, and gave no sign of life");
    else if (count < job->size || earliest == STAGE_DRIVER || job->size == 1)
        blame(earliest, stages[earliest].fix, guilty, "did not get past it");
    else
        blame_nobody(earliest, ", although every rank had arrived");
}

static void explain(enum stage stage)
{
    bool *guilty = world_allocate(job, job->size + 1, sizeof *guilty);
    if (job->rank == 0 && is_open) {
        judge_answers(stage, guilty);
    } else if (job->rank == 0 && stage == STAGE_START && exchange_find_absent(guilty)) {
        blame(stage, mpi_fix, guilty, "did not arrive");
    } else if (stage == STAGE_DRIVER || stage == STAGE_NCCL_SHUTDOWN) {
        guilty[job->rank] = true;
        blame(stage, stages[stage].fix, guilty, "did not get past it");
    } else if (job->rank != 0 && (is_open || stage == STAGE_START)) {
        guilty[0] = true;
        blame(stage, silence_fix, guilty, "gave no sign of life");
    } else {
        blame_nobody(stage, "");
    }
    free(guilty);
}

static void on_tick(void)
{
    enum stage stage = deadline_stage();
    bool speaks_first = job->rank == 0 && job->size > 0;
    double patience = speaks_first ? 0 : fmax(LEAST_PATIENCE, timeout * PATIENCE_PER_TIMEOUT);
    if (timeout == 0 || deadline_stage_age() < timeout + patience)
        return;
    explain(stage);
    _exit(EXIT_FAILURE);
}

static void *keep_time(void *unused)
{
    deadline_keep_time(on_tick);
    return unused;
}

void rollcall_watch(const struct world *world, int seconds)
{
    job = world;
    timeout = seconds;
    world_start_thread(world, keep_time);
}

void rollcall_open(void)
{
    answers = world_allocate(job, job->size, sizeof *answers);
    is_open = job->carries_notes;
    world_start_thread(job, keep_in_touch);
}

void rollcall_close(void)
{
    pthread_mutex_lock(&notes_lock);
    is_open = false;
    pthread_mutex_unlock(&notes_lock);
}
