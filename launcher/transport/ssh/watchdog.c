#include "launcher/transport/ssh/watchdog.h"

#include <sys/socket.h>

struct Watchdog {
    Deadline deadline;
    int socket;
    GThread *thread;
    GMutex lock;
    GCond changed;
    bool stopped, fired;
};

static void *watch(void *data)
{
    Watchdog *watchdog = data;
    g_mutex_lock(&watchdog->lock);
    while (!watchdog->stopped && !watchdog->fired)
        watchdog->fired =
            !g_cond_wait_until(&watchdog->changed, &watchdog->lock, watchdog->deadline);
    g_mutex_unlock(&watchdog->lock);
    if (watchdog->fired)
        shutdown(watchdog->socket, SHUT_RDWR);
    return NULL;
}

Watchdog *watchdog_start(Deadline deadline, int socket)
{
    Watchdog *watchdog = g_new(Watchdog, 1);
    *watchdog = (Watchdog){deadline, socket};
    g_mutex_init(&watchdog->lock);
    g_cond_init(&watchdog->changed);
    watchdog->thread = g_thread_new("ssh-watchdog", watch, watchdog);
    return watchdog;
}

bool watchdog_stop(Watchdog *watchdog)
{
    g_mutex_lock(&watchdog->lock);
    watchdog->stopped = true;
    g_cond_signal(&watchdog->changed);
    g_mutex_unlock(&watchdog->lock);
    g_thread_join(watchdog->thread);
    bool fired = watchdog->fired;
    g_cond_clear(&watchdog->changed);
    g_mutex_clear(&watchdog->lock);
    g_free(watchdog);
    return fired;
}
