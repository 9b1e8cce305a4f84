/* The way to one host, and into its container if it has one. */
#pragma once

#include "launcher/fleet/helper.h"
#include "launcher/spec/spec.h"
#include "launcher/transport/container/pull.h"
#include "launcher/transport/ssh/login.h"
#include "mpi-glue/variables.h"

typedef struct JobSshd JobSshd;
typedef struct Reconnection Reconnection;

typedef struct {
    const JobSpec *spec;
    const Host *host;
    const char **stage; /* kept up to date with what is being waited for */

    Helper *host_helper;      /* reached over SSH, or a child of ours */
    Helper *container_helper; /* reached through the engine's exec; NULL with no container */
    JobSshd *sshd;            /* NULL unless a third node was reached through our sshd in there */
    Helper *job_helper;       /* the innermost of them, which starts the job's processes */

    Image *image;              /* NULL without --image; the same goes for the next */
    Stream *container_process; /* the engine's `run` */
    Stream *enrolment;         /* see census.h */

    Venue venue;
    Login *login; /* NULL for this machine */
    Reconnection *reconnection;
    unsigned long patience_ms; /* the silence after which the host's node ends the job; 0: none */
} Connection;

/* Starts the host's node. False if an error was added to the findings. */
bool connection_open(Connection *connection, GPtrArray *findings);

/* The node whose environment and folder are those of the image, or else of the login. */
const Helper *connection_home(const Connection *connection);

/* The helper of a host with another CPU type is installed there, and is no copy of ours. */
bool connection_has_installed_helper(const Connection *connection);

/* Whether what is to run there has a use for GPUs, given its CUDA_VISIBLE_DEVICES or NULL. */
bool connection_wants_gpus(const Connection *connection, const char *visible);

#define ADVICE_FOR_CPUS "for a job on CPUs, add -x CUDA_VISIBLE_DEVICES="

/* The name that the login has there. */
const char *connection_user(const Connection *connection);

/* Starts a short command on the host itself, with the login's environment. */
Stream *connection_run(const Connection *connection, char **argv);

/* The same, and waits for its end for as long as --start-timeout allows. */
Stream *connection_ask(const Connection *connection, char **argv);

/* Waits for a look at the host, named as in "... while gpurun was STAGE". False if an error was
 * added to the findings. */
bool connection_wait(const Connection *connection, Stream *look, const char *stage,
                     Deadline deadline, GPtrArray *findings);

/* From now on, a broken SSH connection is replaced by a new one. */
void connection_keep_up(Connection *connection);

/* Has each node end what it started, and frees it. False if one did not answer in time. */
bool connection_close(Connection *connection, Deadline deadline);

/* The port of the host's own sshd; 0 if the ssh config is to say. */
unsigned connection_ssh_port(const Connection *connection);
