/* Who starts the ranks. Under the wrong mpirun, or none, every rank of an MPI program runs alone as
 * rank 0 and says nothing. */
#pragma once

#include "launcher/probe/host_info.h"
#include "launcher/view/finding.h"
#include "mpi-glue/mpirun.h"

typedef struct {
    const Mpi *mpi; /* NULL: the helpers start the ranks */
    bool gloo;      /* chosen for Horovod's Gloo controller */
    bool has_store; /* the program may turn out to need Gloo's rendezvous */
} Mode;

#define MODE_WITHOUT_MPI "if the job needs no MPI, add --no-mpi"

/* Goes by those hosts that were probed, as the first must be. Adds an error if the job needs an
 * mpirun and the first has none that gpurun can drive; the checks report the rest. */
Mode mode_choose(const JobSpec *spec, Controller controller, const GPtrArray *hosts,
                 bool is_one_rank, GPtrArray *findings);

bool mode_lacks_daemon(const HostInfo *host, const Mpi *mpi);
/* Whether the host's program was built for another MPI than this. NULL is none. */
bool mode_misfits_program(const HostInfo *host, const Mpi *mpi);
