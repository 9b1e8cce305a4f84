/* The hosts of one attempt at a job, from the first login to the last goodbye. */
#pragma once

#include "launcher/facts/facts.h"

typedef struct Cluster Cluster;

typedef struct {
    Cluster *cluster;
    unsigned index;
    const char *name;
    Connection connection;
    GPtrArray *rank_nodes; /* inside the job's node; watched for silence, and not owned */
    bool fell_silent;

    const char *stage; /* what gpurun is waiting for, as in "logging in"; else NULL */
    GPtrArray *findings;
    Facts *facts; /* NULL if it could not be reached or looked at */

    /* Its place on the job's network, once that is chosen. */
    char *address;
    char *interfaces; /* with commas */
} Member;

struct Cluster {
    const Settings *settings;
    Forwarding forwarding;
    GPtrArray *members;
    char *subnets; /* the job's network as CIDRs, with commas; NULL until it is chosen */
    guint heartbeat;
    Deadline closing;
};

/* Otherwise hosts that -np leaves without a rank are left alone, and cannot stop a launch. */
bool cluster_needs_every_host(const Settings *settings);

Cluster *cluster_new(const Settings *settings);

/* Reaches every host and gathers its facts. */
void cluster_survey(Cluster *cluster, GPtrArray *findings);

/* Ends everything on the hosts, and warns of those that do not confirm it in time. */
void cluster_close(Cluster *cluster, double seconds, GPtrArray *findings);
void cluster_free(Cluster *cluster);

Member *cluster_member(const Cluster *cluster, unsigned index);

/* "gpu[3,7] (logging in)"; NULL if nothing is being waited for. */
char *cluster_pending(const Cluster *cluster);
