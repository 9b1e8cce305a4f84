/* The stand-in NCCL's network: TCP from every process to the first. */
#pragma once

#include <nccl.h>
#include <stdbool.h>

/* What all ranks must agree on in one collective. */
struct call {
    size_t count, type;
    size_t op; /* or the root */
    size_t kind;
};

/* The interface that the traffic takes. */
const char *fabric_interface(void);

/* In the first process. The id says where the others find it. */
void fabric_listen(ncclUniqueId *id);

/* These return false if a process has gone. */
bool fabric_join(const ncclUniqueId *id, int process, int process_count);
/* PARTS has SIZE bytes for each process. Given this one's, it fills in the others. */
bool fabric_share(const struct call *call, char *parts, size_t size);
