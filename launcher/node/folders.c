#include "folders.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static bool make_inside(char path[PATH_MAX], const char *parent)
{
    snprintf(path, PATH_MAX, "%s/gpurun-job-XXXXXX", parent);
    if (*parent && mkdtemp(path))
        return true;
    path[0] = '\0';
    return false;
}

bool folders_make(Folders *folders, const char *job_parent, const char *shm_parent)
{
    /* Not TMPDIR: socket paths must be short, and mpirun cannot quote the agent's. */
    bool made = job_parent
                    ? make_inside(folders->job, job_parent)
                    : make_inside(folders->job, "/tmp") || make_inside(folders->job, "/var/tmp") ||
                          make_inside(folders->job, "/dev/shm");
    if (made)
        make_inside(folders->shm, shm_parent ? shm_parent : "/dev/shm");
    return made;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void folders_remove(const Folders *folders)
{
    enum {
        OPEN_FOLDERS = 16
    };
    nftw(folders->job, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    if (*folders->shm)
        nftw(folders->shm, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
