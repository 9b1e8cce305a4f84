/* mpirun and its daemons. mpirun takes gpurun-node for ssh and for the user's program, and each of
 * those calls us: an agent to have a daemon started, a stand-in to say that a rank may start. */
#pragma once

#include "launcher/job/job.h"

Runtime *runtime_start(Job *job);
void runtime_free(Runtime *runtime);

/* mpirun on the first host, and the daemon on any other; NULL if it has not been started. */
const Stream *runtime_process(const Runtime *runtime, unsigned host);
/* The end of mpirun's stderr. */
const char *runtime_last_words(const Runtime *runtime);

/* Adds what MPI needs in a rank's environment, which it takes. */
char **runtime_add_variables(const Runtime *runtime, const Rank *rank, char **environment);

/* Passes on output that a slow reader held up. */
void runtime_advance(Runtime *runtime);
/* What it says of a job that we are stopping only misleads. */
void runtime_mute(Runtime *runtime);
