/* How one host is reached. Nothing above a transport knows SSH from a container. */
#pragma once

#include "base/stream.h"
#include "launcher/spec/spec.h"
#include "launcher/view/finding.h"

typedef struct Connection Connection;
typedef struct Transport Transport;

/* Only a task may call these, except for command and describe_loss. Those that take findings add an
 * error when they fail. */
typedef struct {
    const char *name; /* as in "the SSH connection to qs3 broke" */
    /* Starts the helper on the machine itself, for a connection that has its spec and host. */
    bool (*acquire)(Transport *self, Connection *connection, GPtrArray *findings);
    /* Goes on to where the ranks run. NULL if that is the machine itself. */
    bool (*enter)(Transport *self, Connection *connection, GPtrArray *findings);
    /* Opens another stream, to a gpurun-node with these arguments on the machine itself.
     * `was_denied` tells a host that turned us away from one that did not answer. */
    Stream *(*reopen)(Transport *self, char **arguments, bool *was_denied, GPtrArray *findings);
    /* A command for this machine that runs such a gpurun-node with no help from gpurun. */
    char **(*command)(const Transport *self, char **arguments);
    /* Why the part that enter() made has ended; NULL if it has not. NULL without enter(). */
    Finding *(*describe_loss)(const Transport *self);
    /* Has the helpers end all that they started. False if one did not confirm it in time. */
    bool (*release)(Transport *self, Deadline deadline);
    void (*free)(Transport *self);
} TransportKind;

/* The struct of each kind starts with one. */
struct Transport {
    const TransportKind *kind;
};

typedef enum {
    HOST_ALONE,
    HOST_FIRST, /* of several; it runs mpirun */
    HOST_WORKER,
} HostRole;

typedef Transport *TransportFactory(const JobSpec *spec, const Host *host, HostRole role);
