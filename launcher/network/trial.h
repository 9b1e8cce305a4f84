/* Tries whether the hosts really reach each other over a candidate network. */
#pragma once

#include "launcher/cluster/cluster.h"
#include "launcher/network/candidate.h"

typedef struct {
    unsigned from, to; /* hosts */
    bool passed;
    int failure;     /* errno; 0 if nothing answered, or the wrong machine did */
    bool ssh_passes; /* after trial_try_ssh_port() */
} Probe;

typedef struct Trial Trial;

/* Probes both ways between the first host and each other, and around a ring of the others. Every
 * result is broadcast on `change`. */
Trial *trial_start(const GPtrArray *members, const Candidate *candidate, GCond *change);
void trial_free(Trial *trial);

typedef enum {
    TRIAL_PENDING,
    TRIAL_PASSED,
    TRIAL_FAILING, /* a probe has failed, and others are pending */
    TRIAL_FAILED,
} TrialState;

TrialState trial_state(const Trial *trial);
/* An array of Probe. */
const GArray *trial_probes(const Trial *trial);

/* Adds an error for each host that could not listen. */
void trial_report_listeners(const Trial *trial, GPtrArray *findings);
/* Sees whether the paths that failed are open to SSH. */
void trial_try_ssh_port(Trial *trial);

/* Hands the connections to the first host over to the nodes; see launcher/node/uplink.h. */
void trial_leave_lifelines(Trial *trial);
