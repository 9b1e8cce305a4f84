/* The helpers that a transport has started on one host. The fleet hands it out only when it is
 * complete, and it does not change after that. */
#pragma once

#include "launcher/fleet/helper.h"
#include "launcher/transport/image.h"
#include "launcher/transport/transport.h"
#include "mpi-glue/variables.h"

struct Connection {
    const JobSpec *spec;
    const Host *host;
    const char **stage; /* for the progress line: what gpurun waits for, as in "logging in" */
    bool *is_stuck;     /* see connection_report_stuck() */

    Venue venue;
    const char *route;   /* for gpurun check, as in "horovod_1, by exec" */
    const Image *image;  /* NULL without --image */
    bool can_reopen;     /* else its helper is a child of ours, and cannot be cut off */
    double open_seconds; /* that reaching the machine took */

    /* With no container, these three are one. */
    Helper *host_helper; /* on the machine itself */
    Helper *home_helper; /* has the environment and folder of the image, or else of the login */
    Helper *job_helper;  /* starts the job's processes */
};

/* For transports: makes this the connection's only helper, once it has answered. It takes the
 * stream. If the helper does not answer, the caller still frees it. */
Helper *connection_start(Connection *connection, Stream *stream, double timeout);

const Helper *connection_home(const Connection *connection);
/* The helper of a host with another CPU type is installed there, and is no copy of ours. */
bool connection_has_installed_helper(const Connection *connection);
/* The name that the login has there. */
const char *connection_user(const Connection *connection);
/* Starts a short command on the host itself, with the login's environment. */
Stream *connection_run(const Connection *connection, char **argv);
/* The same, and waits for its end for as long as --start-timeout allows. */
Stream *connection_ask(const Connection *connection, char **argv);
/* Waits for a command, named as in "... while gpurun was STAGE". False if an error was added to the
 * findings. */
bool connection_wait(const Connection *connection, Stream *command, const char *stage,
                     Deadline deadline, GPtrArray *findings);
/* Adds the error for a command that did not end in time. The fleet will not wait long for that
 * host's clean-up. */
Finding *connection_report_stuck(const Connection *connection, const Stream *command,
                                 const char *predicate, GPtrArray *findings);
