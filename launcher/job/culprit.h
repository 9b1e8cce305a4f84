/* Tells the failure that ended a job from those that followed from it. Pure.
 *
 * The order of the news is not enough: a rank that raises an exception closes its sockets first and
 * exits last. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    CASUALTY_HELPER,    /* gpurun lost touch with a host, or with a helper there */
    CASUALTY_RUNTIME,   /* mpirun on the first host, or its daemon on another */
    CASUALTY_DISMISSAL, /* one of those told a rank to stop, though it did not end itself */
    CASUALTY_RANK,
} CasualtyKind;

typedef struct {
    CasualtyKind kind;
    unsigned host, rank;
    int wait_status;
    const GString *last_words; /* may still grow; NULL unless a process ended */
    gint64 time;
} Casualty;

/* Takes one Casualty or more, in the order that they were heard of. */
const Casualty *culprit_find(const GArray *casualties);

/* Whether all of them look like consequences, so that the cause may be yet to come. */
bool culprit_is_in_doubt(const GArray *casualties);

bool culprit_tells_of_a_lost_peer(const char *words);
bool culprit_has_lost_a_peer(const Casualty *rank);
/* The status that a rank gave to MPICH's MPI_Abort(); 0 if its words tell of no such call. */
int culprit_abort_status(const char *words);
