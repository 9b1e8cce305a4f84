/* Where ranks find each other without MPI: a port for PyTorch's store, and Horovod's Gloo store.
 * Both are on rank 0's host, on the job's network. */
#pragma once

#include "launcher/job/job.h"

/* The ranks must be seated. NULL if an error was added to the findings. */
Rendezvous *rendezvous_open(const Job *job, GPtrArray *findings);
void rendezvous_describe(const Rendezvous *rendezvous, RankPlace *place);
void rendezvous_free(Rendezvous *rendezvous);
