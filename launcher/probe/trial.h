/* Tries whether the hosts really reach each other over a candidate network. */
#pragma once

#include "launcher/fleet/cluster.h"
#include "launcher/probe/candidate.h"

typedef struct {
    unsigned from, to; /* hosts */
    bool passed;
    int failure;           /* errno; 0 if nothing answered, or the wrong machine did */
    bool ssh_passes;       /* after trial_try_ssh_port() */
    bool full_size_passes; /* after trial_try_full_size() */
} Probe;

typedef struct Trial Trial;

/* Arrays of Probe. The first goes both ways between the first host and each other, and around a
 * ring of the others. The second goes from each host to those that are so many places after it. */
GArray *probes_for_a_launch(unsigned host_count);
GArray *probes_at_distances(unsigned host_count, unsigned nearest, unsigned farthest);

/* Takes the probes. Every result is broadcast on `change`. */
Trial *trial_start(const GPtrArray *members, const Candidate *candidate, GArray *probes,
                   GCond *change);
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

/* Waits until every probe has its result, or none has come for so long. */
void trial_wait(Trial *trial, double seconds);
/* Sends a packet of the largest size over each path of a trial that passed, and waits as above. */
void trial_try_full_size(Trial *trial, double seconds);

/* Adds an error for each host that could not listen. */
void trial_report_listeners(const Trial *trial, GPtrArray *findings);
/* Sees whether the paths that failed are open to SSH. */
void trial_try_ssh_port(Trial *trial);
