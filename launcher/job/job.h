/* The state of a job that is running, which the files of this folder share. */
#pragma once

#include "launcher/fleet/fleet.h"
#include "launcher/job/culprit.h"
#include "launcher/plan/plan.h"
#include "launcher/view/transcript.h"

/* One of the plan's hosts. */
typedef struct {
    unsigned index;
    const char *name;
    Connection connection;
    const Facts *facts;
    const char *address, *interfaces;
} Member;

typedef struct {
    Fleet *fleet;
    Member *members;
} Cluster;

#define cluster_member(cluster, index) (&(cluster)->members[index])

typedef struct Job Job;
typedef struct Runtime Runtime;
typedef struct Rendezvous Rendezvous;
typedef struct Input Input;

typedef struct {
    Job *job;
    unsigned number;
    Member *member;   /* NULL until it is known where it runs */
    Helper *stand_in; /* what mpirun started in its place; NULL without MPI */
    char *gpu;        /* NULL if its host has none */
    Transcript transcript;
    bool has_started, has_ended;
} Rank;

/* Takes the ranks' stdout in place of the console. Their stderr is shown without tags. */
typedef struct {
    void (*hear)(void *owner, const Rank *rank, const char *bytes, size_t length);
    void *owner;
    Sink *sink;           /* where it prints; the ranks are held back while that is full */
    const char *noise;    /* marks lines of stderr to leave out */
    const char *fix;      /* NULL, or the advice for a failed process if the job has none better */
    const char *variable; /* is set for the ranks, to their host's interfaces */
} Listener;

struct Job {
    Cluster *cluster;
    const JobSpec *spec;
    const Plan *plan;
    unsigned attempt;
    const Listener *listener; /* or NULL */

    Rank *ranks;
    unsigned rank_count, placed_count, running_count;
    GArray *seats;       /* NULL until every rank is placed */
    unsigned next_heard; /* the rank whose turn it is when a slow reader makes room */

    Runtime *runtime; /* NULL without MPI */
    Rendezvous *rendezvous;
    Input *input;
    GPtrArray *witnesses;

    GArray *casualties;
    const Rank *first_to_succeed; /* before any was told to stop */
    bool is_stopping;             /* the ranks have been told to, so their ends are no casualties */
    GCond change;                 /* of anything here but the flow of output */
};

void job_record(Job *job, Casualty casualty);
bool job_is_healthy(const Job *job);
