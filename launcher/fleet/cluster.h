/* The hosts of one attempt at a job, from the first login to the last goodbye. */
#pragma once

#include "launcher/fleet/fleet.h"
#include "launcher/probe/exam.h"

typedef struct Cluster Cluster;

typedef struct {
    Cluster *cluster;
    unsigned index;
    const char *name;
    Connection connection;
    GPtrArray *findings;
    Facts *facts;   /* NULL if it could not be reached or looked at */
    Exam *exam;     /* while it is under way */
    Health *health; /* NULL without facts, or if a look at it hung */

    /* Its place on the job's network, once that is chosen. */
    char *address;
    char *interfaces;           /* with commas */
    const Interface *interface; /* the first of them */
} Member;

/* Between two members, by their indexes. */
typedef struct {
    unsigned from, to;
    bool passed;
} PacketTrial;

struct Cluster {
    const JobSpec *spec;
    Forwarding forwarding;
    GPtrArray *members;
    char *subnets;         /* the job's network as CIDRs, with commas; NULL until it is chosen */
    GArray *packet_trials; /* of full-size packets on that network */
    GPtrArray *hosts;      /* the spec's, less those that were left out as bad */
    Workload workload;
    Looks looks;
    Fleet *fleet;
};

Cluster *cluster_new(const JobSpec *spec, GPtrArray *hosts, TransportFactory *make_transport);

/* Runs a task for each member, shows which are waited for, and collects their findings. */
void cluster_for_each(Cluster *cluster, TaskFunction *work, GPtrArray *findings);

/* Reaches every host, gathers its facts, and starts these looks at it. */
void cluster_survey(Cluster *cluster, Workload workload, Looks looks, GPtrArray *findings);
/* Waits for the looks, and gives the members their health. */
void cluster_examine(Cluster *cluster, GPtrArray *findings);

/* Ends everything on the hosts, and warns of those that do not confirm it in time. */
void cluster_close(Cluster *cluster, double seconds, GPtrArray *findings);
void cluster_free(Cluster *cluster);

Member *cluster_member(const Cluster *cluster, unsigned index);

/* As found, or else as given. The cluster may be NULL, or not have the host. */
unsigned cluster_slots_of(const Cluster *cluster, const Host *host);

/* " in the container" or "", for the end of a finding. */
const char *member_place(const Member *member);
