#include "base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <unistd.h>

enum {
    ECHO_MICROSECONDS = G_USEC_PER_SEC / 2
};

typedef struct {
    int number;
    pid_t sender;
    gint64 time;
} Caught;

static int queue[2];
static SignalHandler current;
static struct {
    void (*handle)(void *owner);
    void *owner;
} resize;
static int asked_to_stop;
static bool asked_to_hurry;

bool signal_means_stop(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

int signals_asked_to_stop(void)
{
    return asked_to_stop;
}

bool signals_asked_to_hurry(void)
{
    return asked_to_hurry;
}

static void enqueue(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    Caught caught = {number, info->si_pid, g_get_monotonic_time()};
    /* A full queue has enough in it already. */
    ssize_t ignored G_GNUC_UNUSED = write(queue[1], &caught, sizeof caught);
    errno = saved;
}

static void catch_signal(int number)
{
    struct sigaction action = {.sa_sigaction = enqueue, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(number, &action, NULL);
}

/* timeout(1) leads our process group. It signals its child and then the group, with a CONT that may
 * be caught in between, and it passes on a Ctrl-C that we got too. None of that is a second Ctrl-C.
 * The terminal's own signals have no sender, and always count. */
static bool is_echo(Caught caught)
{
    static gint64 echoes_until[NSIG];
    gint64 *until = &echoes_until[caught.number];
    if (caught.sender > 0 && caught.sender == getpgrp() && caught.time < *until)
        return true;
    *until = caught.time + ECHO_MICROSECONDS;
    return false;
}

static gboolean dequeue(int descriptor, GIOCondition condition, void *data)
{
    (void)condition, (void)data;
    for (Caught caught; read(descriptor, &caught, sizeof caught) == sizeof caught;) {
        /* The terminal tells only its foreground, so a stopped gpurun may have missed a resize. */
        if ((caught.number == SIGWINCH || caught.number == SIGCONT) && resize.handle)
            resize.handle(resize.owner);
        if (caught.number == SIGWINCH || is_echo(caught))
            continue;
        asked_to_hurry = asked_to_hurry || (asked_to_stop && caught.number == SIGINT);
        if (!asked_to_stop && signal_means_stop(caught.number))
            asked_to_stop = caught.number;
        if (current.handle)
            current.handle(caught.number, current.owner);
    }
    return G_SOURCE_CONTINUE;
}

void signals_catch(void)
{
    if (pipe2(queue, O_CLOEXEC | O_NONBLOCK) != 0)
        g_error("cannot make a pipe: %s", g_strerror(errno));
    g_unix_fd_add(queue[0], G_IO_IN, dequeue, NULL);
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction inherited;
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            catch_signal(numbers[i]);
    }
    /* These two only bring news, so there is nothing that ignoring them could be meant to stop. */
    catch_signal(SIGCONT);
    catch_signal(SIGWINCH);
    /* While it is ignored, the kernel discards children's exit statuses. */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    /* In the background, reading the terminal must fail instead of stopping us. */
    signal(SIGTTIN, SIG_IGN);
}

SignalHandler signals_hand_to(SignalHandler handler)
{
    SignalHandler replaced = current;
    current = handler;
    return replaced;
}

void signals_watch_resize(void (*on_resize)(void *owner), void *owner)
{
    resize.handle = on_resize;
    resize.owner = owner;
}

void signals_suspend(void)
{
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_signal(SIGTSTP);
}
