/* Where ranks find each other without MPI: a port for PyTorch's store, and Horovod's Gloo store.
 * Both are on rank 0's host, on the job's network. */
#pragma once

#include "launcher/job/launch.h"

/* The ranks must be placed. Posts an event once the ports are open, or one cannot be.
 */
Rendezvous *rendezvous_open(Launch *launch);
/* Why a port was refused. */
const char *rendezvous_trouble(const Rendezvous *rendezvous);
void rendezvous_describe(const Rendezvous *rendezvous, RankPlace *place);
void rendezvous_free(Rendezvous *rendezvous);
