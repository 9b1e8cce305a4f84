/* The long-lived things that gpurun-node can be. Each returns its exit status. */
#pragma once

/* host [JOB_PARENT SHM_PARENT]: serves the launcher on stdin and stdout. */
int role_host(char **arguments);

/* outside: the same, beside a container that the job runs in. It adopts no orphans, which would be
 * the engine's own processes. */
int role_outside(char **arguments);

/* attach JOB_FOLDER: says whether that host helper is there. Once stdin has something, it joins
 * stdin and stdout to the helper, in place of its connection. */
int role_attach(char **arguments);

/* Run by mpirun in place of ssh. */
int role_agent(char **arguments);

/* Run by mpirun in place of the user's program. */
int role_rank(char **arguments);
