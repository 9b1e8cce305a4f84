/* What the checks know of a host, beyond the facts that a launch needs. Pure. */
#pragma once

#include "launcher/probe/gpus.h"
#include "launcher/probe/readings.h"

/* Each is one command on the host; see looks.c. */
typedef enum {
    LOOK_SYSTEM,
    LOOK_DISKS,
    LOOK_REQUIRED_PATHS,
    LOOK_LIBRARIES,
    LOOK_GPUS,
    LOOK_REMAPS,
    LOOK_NVLINKS,
    LOOK_KERNEL_LOG,
    LOOK_PROCESSES,
    LOOK_SOURCES,
    LOOK_NAMES,
    LOOK_PYTHON,
    LOOK_MPI_VERSION,
    LOOK_GPU_PROCESSES,
    LOOK_GPU_USERS,
    LOOK_COUNTERS,
    LOOK_CLOCK,
    LOOK_ALLREDUCE,
    LOOK_COUNT,
} Look;

typedef guint32 Looks;
#define LOOKS(look) ((Looks)1 << (look))

typedef struct {
    char *output;  /* printable; NULL if the look was not taken */
    char *errors;  /* the same */
    char *trouble; /* why it failed; NULL if it did not */
    int status;    /* -1 if it did not end in time */
} Answer;

typedef struct {
    Answer answers[LOOK_COUNT];
    Readings *inside;  /* where the ranks run */
    Readings *outside; /* on the host itself, which is the same unless there is a container */
    GpuQuery query;
    GPtrArray *gpus;
    double clock_asked, clock_answered; /* our own time, in seconds */
} Health;

#define HEALTH_RANK_VARIABLES "OMPI_COMM_WORLD_RANK PMI_RANK HOROVOD_RANK LOCAL_RANK GPURUN_ATTEMPT"
#define HEALTH_XID "NVRM: Xid"
/* getent does not say which name a line answers, so this address is asked for after each. */
#define HEALTH_NAME_DIVIDER "0.0.0.1"

Health *health_new(bool is_thorough);
void health_free(Health *health);

/* Looks must be recorded in their order. The trouble is copied. */
void health_record(Health *health, Look look, const GString *output, const char *errors, int status,
                   const char *trouble);
