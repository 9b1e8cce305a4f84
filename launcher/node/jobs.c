#include "jobs.h"

#include "wire.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLAIM "claim"

static int open_inside(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

/* Unlike a file with a process id in it, a lock cannot outlive its holder and name a stranger. */
void jobs_claim(const Folders *folders)
{
    fcntl(open_inside(folders->job, CLAIM, O_RDWR | O_CREAT), F_SETLK,
          &(struct flock){.l_type = F_WRLCK});
}

static pid_t find_claimant(const char *folder)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return 0;
    struct flock lock = {.l_type = F_WRLCK};
    int claim = open_inside(folder, CLAIM, O_RDWR);
    bool is_held = fcntl(claim, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(claim);
    return is_held ? lock.l_pid : 0;
}

static void visit(const char *folder, const char *id_to_end)
{
    char record[1024];
    pid_t server = find_claimant(folder);
    int file = server > 0 ? open_inside(folder, NODE_RECORD, O_RDONLY) : -1;
    ssize_t length = read(file, record, sizeof record - 1);
    close(file);
    if (length <= 0)
        return;
    record[length] = '\0';
    if (id_to_end) {
        if (strcspn(record, "\t") != strlen(id_to_end) ||
            strncmp(record, id_to_end, strlen(id_to_end)) != 0)
            return;
        /* So that a launcher which is still there blames no host, and does not start it again. */
        kill(server, JOBS_STOP_SIGNAL);
        usleep(200 * 1000);
        /* The helper's other process then sweeps up, and removes the folder last. */
        if (find_claimant(folder) == server)
            kill(server, SIGKILL);
        while (access(folder, F_OK) == 0)
            usleep(20 * 1000);
    }
    printf("%s\n", record);
}

int applet_jobs(char **arguments)
{
    glob_t folders = {0};
    glob("{/tmp,/var/tmp,/dev/shm}/" FOLDERS_PREFIX "*", GLOB_BRACE, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        visit(folders.gl_pathv[i], arguments[0]);
    globfree(&folders);
    return EXIT_SUCCESS;
}
