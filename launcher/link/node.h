/* A running gpurun-node, at the far end of any stream. What it sends is not trusted. */
#pragma once

#include "launcher/link/stream.h"
#include "launcher/node/wire.h"

enum {
    /* Enough that a node inside a node keeps a long link busy. */
    NODE_CARRIER_WINDOW = 1 << 20,
};

typedef enum {
    NODE_STARTING,
    NODE_READY,
    NODE_DETACHED, /* its connection ended, and node_attach() may give it another */
    NODE_LOST,
} NodeState;

typedef struct {
    NodeState state;
    bool may_detach;
    unsigned unanswered_pings;
    bool was_dismissed; /* see WIRE_DISMISSED */

    /* What it said of itself; NULL while it is starting. */
    char *program, *job_folder, *shm_folder, *working_folder;
    unsigned long open_file_limit;
    char **arguments, **environment;

    Stream *callers; /* accepts mpirun's agents and ranks */

    void (*on_change)(void *owner); /* of state or dismissal; it must not free the node */
    void *owner;
    GCond change;

    Stream *carrier;
    Wire wire;
    GHashTable *streams;
    uint32_t last_stream;
} Node;

/* Takes the carrier, and reads whatever has already arrived on it. */
Node *node_new(Stream *carrier);
/* Returns the carrier that it replaces. */
Stream *node_attach(Node *node, Stream *carrier);
/* Its streams end as lost, and are still their owners' to close. */
void node_lose(Node *node);
void node_free(Node *node);

bool node_wait_ready(Node *node, Deadline deadline);

typedef struct {
    char **argv;
    char **environment;
    const char *folder;            /* NULL: the node's own */
    unsigned flags;                /* SPAWN_* */
    unsigned long open_file_limit; /* 0: the node's own */
} Spawn;

Stream *node_spawn(Node *node, const Spawn *spawn);
/* Ports of 0 mean any. */
Stream *node_listen(Node *node, const char *address, unsigned first_port, unsigned last_port);
Stream *node_connect(Node *node, const char *address, unsigned port);

/* Sends a frame that has at most a number in it. */
void node_tell(Node *node, WireType type, unsigned long number);
/* The same, about a stream that a node holds. */
void node_tell_about(Stream *stream, WireType type, unsigned long number);

/* Lets a node's stream hold this much more before any of it is consumed. */
void node_widen(Stream *stream, size_t bytes);
