/* mpirun and its daemons. mpirun takes gpurun-node for ssh and for the user's program, and each of
 * those calls us: an agent to have a daemon started, a stand-in to say that a rank may start. */
#pragma once

#include "launcher/job/launch.h"

Runtime *runtime_start(Launch *launch);
void runtime_start_daemon(Runtime *runtime, const LaunchHost *host);
/* Ends the agent that asked for the daemon, with the daemon's status. */
void runtime_report_daemon_exit(const Runtime *runtime, const LaunchHost *host);
void runtime_free(Runtime *runtime);

/* Of mpirun on the first host, and of the daemon on any other. It may have no process yet. */
const ProcessOutput *runtime_output(const Runtime *runtime, const LaunchHost *host);

/* Has the destination show the hosts' real names in place of those that mpirun was given. */
void runtime_name_hosts(Launch *launch, Destination *destination);

/* Adds what MPI needs in a rank's environment, which it takes. */
char **runtime_add_variables(const Runtime *runtime, const Rank *rank, char **environment);

/* Passes on output that a slow reader held up. */
void runtime_advance(Runtime *runtime);
void runtime_mute(Runtime *runtime);
