/* Who starts the ranks. Under the wrong mpirun, or none, every rank of an MPI program runs alone as
 * rank 0 and says nothing, so what cannot work is refused here. */
#pragma once

#include "launcher/cluster/cluster.h"

typedef struct {
    const Mpi *mpi; /* NULL: the helpers start the ranks */
    bool gloo;      /* chosen for Horovod's Gloo controller */
    bool has_store; /* the program may turn out to need Gloo's rendezvous */
} Mode;

/* Judges those members that have facts, which the first must. */
Mode mode_choose(const GPtrArray *members, bool is_one_rank, GPtrArray *findings);
