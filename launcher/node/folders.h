/* The private folders that hold a job's sockets, keys and MPI's files on one host. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define FOLDERS_PREFIX "gpurun-job-"

typedef struct {
    char job[PATH_MAX];
    char shm[PATH_MAX]; /* empty if there is no /dev/shm */
} Folders;

/* Makes them inside the given folders, or in the usual places if those are NULL. */
bool folders_make(Folders *folders, const char *job_parent, const char *shm_parent);
/* First runs the farewell, if the launcher has left one. */
void folders_remove(const Folders *folders);
