/* The module of each MPI, and what they all use. */
#pragma once

#include "mpi-glue/mpirun.h"

extern const Mpi mpi_open_mpi4, mpi_open_mpi5, mpi_hydra;

/* Invents a name for a host other than the first. */
typedef char *HostAlias(unsigned host);

/* "localhost:4,ALIAS:8", or the hosts' real names if there is no alias. */
char *mpi_host_list(const MpiJob *job, HostAlias *alias);

/* Reads a call of the agent, "[OPTIONS] ALIAS [SHELL TEXT] DAEMON ARGUMENTS", without a shell.
 * Returns the daemon's bare name and its arguments, or NULL. */
GPtrArray *mpi_read_agent_call(const MpiJob *job, char **words, HostAlias *alias,
                               const char *daemon, unsigned *host);

/* Hides any scheduler from mpirun and its daemons, and spares them what makes them slow. Takes the
 * environment. */
char **mpi_daemon_environment(const MpiJob *job, char **environment);

/* The words for ssh, such as "-p 12345"; NULL if it needs none. */
char *mpi_ssh_arguments(const MpiStandalone *standalone);

/* Adds the program, inside `sh -c` if mpirun would misread its arguments. */
void mpi_add_standalone_program(GPtrArray *argv, char **program);
