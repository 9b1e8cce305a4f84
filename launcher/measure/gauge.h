/* The ways to measure a pair of hosts. Each runs as a task, and records what it reads. */
#pragma once

#include "launcher/fleet/cluster.h"
#include "launcher/view/linktable.h"

typedef struct {
    Member *member;
    LinkHost *host;
    char *benchmark;  /* for NCCL: where gpurun-nccl is on the host */
    double max_bytes; /* and the size of the allreduce */
} Party;

typedef struct {
    LinkTable *table;
    Party *parties[2];
} Meeting;

void gauge_tcp(Meeting *meeting);
void gauge_nccl(Meeting *meeting);

/* Copies the benchmark to a host and tries it there alone, so that a host that cannot run it holds
 * up no partner. It sets max_bytes to what fits in the GPU. */
void gauge_nccl_prepare(Party *party);

/* Takes a host out of the rounds, because this stream of it failed at the member's stage. The
 * finding is among the member's. */
Finding *gauge_lose(Party *party, const Stream *stream);
void gauge_record_failure(Meeting *meeting, Party *from, Party *to, const char *trouble);
