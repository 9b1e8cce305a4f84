#include "folders.h"

#include "wire.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static bool make_inside(char path[PATH_MAX], const char *parent)
{
    snprintf(path, PATH_MAX, "%s/" FOLDERS_PREFIX "XXXXXX", parent);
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

static void run_farewell(const Folders *folders)
{
    enum {
        PATIENCE_SECONDS = 60
    };
    char script[PATH_MAX + sizeof NODE_FAREWELL];
    snprintf(script, sizeof script, "%s/" NODE_FAREWELL, folders->job);
    pid_t shell = access(script, R_OK) == 0 ? fork() : -1;
    if (shell == 0) {
        /* The connection may be gone, and must not be held open. */
        int nothing = open("/dev/null", O_RDWR);
        for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
            dup2(nothing, descriptor);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        alarm(PATIENCE_SECONDS);
        execl("/bin/sh", "sh", script, NULL);
        _exit(EXIT_FAILURE);
    }
    if (shell > 0)
        waitpid(shell, NULL, 0);
}

void folders_remove(const Folders *folders)
{
    enum {
        OPEN_FOLDERS = 16
    };
    run_farewell(folders);
    nftw(folders->job, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    if (*folders->shm)
        nftw(folders->shm, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
