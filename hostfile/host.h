/* One host of a job, as the user described it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Tells a host from every other that this process has known. Never 0. */
typedef unsigned HostId;

typedef struct {
    HostId id;
    char *name;      /* as typed, without user@ or brackets */
    unsigned slots;  /* 0: not given, so one for each GPU */
    char *user;      /* NULL: not given; the same goes for the strings below */
    unsigned port;   /* of the host's own sshd; 0: not given */
    char *key;       /* SSH identity file */
    char *interface; /* network interface for the job */
    char *container;
    char *image; /* that gpurun is to start the container from */
    char *gpus;  /* a value for CUDA_VISIBLE_DEVICES */
} Host;

void host_free(Host *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

enum {
    HOST_MAX_COUNT = 65536,
    HOST_MAX_SLOTS = 4096,
    HOST_MAX_TOTAL_SLOTS = 1048576,
    HOST_MAX_NAME_LENGTH = 255,
};

Host *host_new(const char *name);

/* An empty array that frees its Hosts. */
GPtrArray *host_array_new(void);

/* Names go to ssh and container engines as arguments, so none may pass for an option. */
bool host_check_name(const char *name, GError **error);
bool host_check_user(const char *user, GError **error);

bool host_is_ipv6(const char *name);

/* A set or map of host names, which are the same in any case. It does not own the names. */
GHashTable *host_table_new(GDestroyNotify free_value);
