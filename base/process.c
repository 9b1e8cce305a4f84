#include "base/process.h"

#include <signal.h>
#include <unistd.h>

typedef struct {
    GSpawnChildSetupFunc setup;
    void *data;
    sigset_t ignored;
} Start;

static void detach(void *data)
{
    const Start *start = data;
    setsid();
    for (int number = 1; number < SIGRTMIN; number++) {
        /* Ignoring a signal also drops one that came while we were in gpurun's process group. */
        signal(number, SIG_IGN);
        if (!sigismember(&start->ignored, number))
            signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (start->setup)
        start->setup(start->data);
}

bool process_start(char **argv, char **environment, GSpawnFlags flags, GSpawnChildSetupFunc setup,
                   void *data, GPid *pid, int input, int output, int errors, GError **error)
{
    Start start = {setup, data};
    sigemptyset(&start.ignored);
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction own;
        /* gpurun ignores PIPE and TTIN for its own sake. */
        if (sigaction(number, NULL, &own) == 0 && own.sa_handler == SIG_IGN && number != SIGPIPE &&
            number != SIGTTIN)
            sigaddset(&start.ignored, number);
    }
    /* GLib makes INT, TERM and HUP fatal in the child before it can leave our process group. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = g_spawn_async_with_fds(NULL, argv, environment, flags, detach, &start, pid,
                                          input, output, errors, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}
