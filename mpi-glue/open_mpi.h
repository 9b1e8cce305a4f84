/* What Open MPI 4 and 5 have in common. Their modules supply the names that differ. */
#pragma once

#include "mpi-glue/mca.h"

typedef struct {
    const char *daemon;
    const char *launcher;       /* the plm component that calls an agent */
    const char *runtime;        /* what starts the names of the runtime's own parameters */
    McaTable for_daemons;       /* read by mpirun and the daemons */
    McaTable for_ranks;         /* read by the library */
    const char *odd_host_names; /* "NAME VALUE" of a parameter that such names need, or NULL */
} OpenMpi;

#define OPEN_MPI_BINDING_OPTIONS "bind-to bindto bind-to-* cpu-set cpu-list cpus-per-*"
#define OPEN_MPI_MAPPING_OPTIONS \
    "map-by mapby bynode byslot bycore N npernode pernode npersocket ppr"

extern const McaReader open_mpi_library;

bool open_mpi_has_version(const char *version_output, unsigned major);

char **open_mpi_command(const OpenMpi *mpi, const MpiJob *job, const char *agent, char **program,
                        GError **error);
char **open_mpi_standalone_command(const OpenMpi *mpi, const MpiJob *job,
                                   const MpiStandalone *standalone, GError **error);
char **open_mpi_daemon_command(const OpenMpi *mpi, const MpiJob *job, char **agent_arguments,
                               unsigned *host);
char **open_mpi_daemon_environment(const OpenMpi *mpi, const MpiJob *job, unsigned host,
                                   char **environment);
