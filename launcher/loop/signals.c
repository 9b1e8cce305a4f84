#include "launcher/loop/signals.h"

#include "launcher/loop/task.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <unistd.h>

typedef struct {
    int number;
    pid_t sender;
} Caught;

static int queue[2];
static SignalHandler current;
static bool asked_to_stop;

bool signal_means_stop(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

bool signals_asked_to_stop(void)
{
    return asked_to_stop;
}

static void enqueue(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    /* A full queue has enough in it already. */
    ssize_t ignored G_GNUC_UNUSED =
        write(queue[1], &(Caught){number, info->si_pid}, sizeof(Caught));
    errno = saved;
}

static void catch_signal(int number)
{
    struct sigaction action = {.sa_sigaction = enqueue, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(number, &action, NULL);
}

/* timeout(1) signals its child and then its whole group, which must not pass for two Ctrl-Cs. */
static bool is_echo(Caught caught)
{
    static Caught last;
    static gint64 last_time;
    bool echo = caught.number == last.number && caught.sender == last.sender &&
                caught.sender == getpgrp() && seconds_since(last_time) < 0.1;
    last = caught;
    last_time = g_get_monotonic_time();
    return echo;
}

static gboolean dequeue(int descriptor, GIOCondition condition, void *data)
{
    (void)condition, (void)data;
    for (Caught caught; read(descriptor, &caught, sizeof caught) == sizeof caught;) {
        asked_to_stop = asked_to_stop || signal_means_stop(caught.number);
        if (!is_echo(caught) && current.handle)
            current.handle(caught.number, current.owner);
    }
    return G_SOURCE_CONTINUE;
}

void signals_catch(void)
{
    if (pipe2(queue, O_CLOEXEC | O_NONBLOCK) != 0)
        g_error("cannot make a pipe: %s", g_strerror(errno));
    g_unix_fd_add(queue[0], G_IO_IN, dequeue, NULL);
    static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        catch_signal(numbers[i]);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        catch_signal(SIGHUP);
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

void signals_suspend(void)
{
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_signal(SIGTSTP);
}
