/* One host of a job, as the user described it. */
#pragma once

#include <glib.h>

typedef struct {
    char *name;      /* as typed, without user@ or brackets */
    unsigned slots;  /* 0: not given, so one for each GPU */
    char *user;      /* NULL: not given; the same goes for the strings below */
    unsigned port;   /* of the host's own sshd; 0: not given */
    char *key;       /* SSH identity file */
    char *interface; /* network interface for the job */
    char *container;
    char *gpus; /* a value for CUDA_VISIBLE_DEVICES */
} Host;

void host_free(Host *host);
