#include "launcher/transport/ssh/child.h"

#include "base/process.h"
#include "launcher/transport/ssh/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OURS,
    THEIRS
};

struct Child {
    char **argv;
    int stream[2], errors[2];
    int stop;
    GThread *thread;
    GAsyncQueue *spawned;
    GPid pid;
    GError *spawn_error;
    Tail tail;
};

static GMutex errors_lock;

static void die_with_parent(void *parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != *(pid_t *)parent)
        _exit(1);
}

static void spawn(Child *child)
{
    /* With no terminal, ssh would ask in a window. BatchMode does not reach a jump host's ssh. */
    g_auto(GStrv) environment = g_get_environ();
    environment = g_environ_setenv(environment, "SSH_ASKPASS_REQUIRE", "never", TRUE);
    environment = g_environ_setenv(environment, "SSH_ASKPASS", "false", TRUE);
    pid_t parent = getpid();
    GPid pid = 0;
    if (process_start(child->argv, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                      die_with_parent, &parent, &pid, child->stream[THEIRS], child->stream[THEIRS],
                      child->errors[THEIRS], &child->spawn_error))
        child->pid = pid;
}

/* False at the end of the pipe. One read empties it. */
static bool collect_errors(Child *child)
{
    char bytes[65536];
    g_mutex_lock(&errors_lock);
    ssize_t count = read(child->errors[OURS], bytes, sizeof bytes);
    if (count > 0)
        tail_append(&child->tail, bytes, count);
    g_mutex_unlock(&errors_lock);
    return count != 0;
}

/* The kernel kills the child when the thread that made it ends, so that thread is our own. */
static void *run(void *data)
{
    Child *child = data;
    spawn(child);
    g_async_queue_push(child->spawned, child);

    struct pollfd wanted[] = {{child->stop, POLLIN}, {child->errors[OURS], POLLIN}};
    while (!wanted[0].revents) {
        if (poll(wanted, 2, -1) > 0 && wanted[1].revents && !collect_errors(child))
            wanted[1].fd = -1;
    }
    return NULL;
}

static void close_if_open(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static bool open_descriptors(Child *child)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, child->stream) == 0 &&
           pipe2(child->errors, O_CLOEXEC) == 0 &&
           fcntl(child->errors[OURS], F_SETFL, O_NONBLOCK) == 0 &&
           (child->stop = eventfd(0, EFD_CLOEXEC)) >= 0;
}

Child *child_start(char **argv, int *socket, GError **error)
{
    g_autoptr(Child) child = g_new(Child, 1);
    *child = (Child){argv, .stream = {-1, -1}, .errors = {-1, -1}, .stop = -1};
    child->spawned = g_async_queue_new();
    if (!open_descriptors(child)) {
        g_set_error_literal(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, g_strerror(errno));
        return NULL;
    }
    child->thread = g_thread_new("ssh-child", run, child);
    g_async_queue_pop(child->spawned);
    if (child->spawn_error) {
        g_propagate_error(error, child->spawn_error);
        return NULL;
    }
    close_if_open(&child->stream[THEIRS]);
    close_if_open(&child->errors[THEIRS]);
    *socket = child->stream[OURS];
    child->stream[OURS] = -1;
    return g_steal_pointer(&child);
}

char *child_errors(Child *child)
{
    collect_errors(child);
    g_mutex_lock(&errors_lock);
    char *text = g_strdup(child->tail.text);
    g_mutex_unlock(&errors_lock);
    return text;
}

void child_free(Child *child)
{
    if (child->pid) {
        /* It is reaped only here, so its number cannot have passed to another process. */
        kill(-child->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    }
    if (child->thread) {
        eventfd_write(child->stop, 1);
        g_thread_join(child->thread);
    }
    for (int side = OURS; side <= THEIRS; side++) {
        close_if_open(&child->stream[side]);
        close_if_open(&child->errors[side]);
    }
    close_if_open(&child->stop);
    g_async_queue_unref(child->spawned);
    g_free(child);
}

char *child_output(char **argv, Deadline deadline, char **errors, GError **error)
{
    enum {
        LONGEST = 1024 * 1024
    };
    int socket = -1;
    g_autoptr(Child) child = child_start(argv, &socket, error);
    if (!child)
        return NULL;
    shutdown(socket, SHUT_WR);
    GString *text = g_string_new(NULL);
    char bytes[8192];
    ssize_t count = 1;
    while (text->len < LONGEST && deadline_wait_readable(deadline, socket) &&
           (count = read(socket, bytes, sizeof bytes)) > 0)
        g_string_append_len(text, bytes, count);
    close(socket);
    if (errors)
        *errors = child_errors(child);
    return g_string_free(text, count > 0);
}
