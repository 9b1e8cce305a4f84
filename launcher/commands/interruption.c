#include "launcher/commands/interruption.h"

#include "base/signals.h"
#include "launcher/fleet/heartbeat.h"
#include "launcher/job/launch.h"
#include "launcher/view/console.h"

#include <signal.h>
#include <unistd.h>

#define LAST_WORDS_SECONDS 0.3

static void exit_soon(void *number)
{
    sinks_drain(deadline_after(LAST_WORDS_SECONDS));
    _exit(STATUS_SIGNAL + GPOINTER_TO_INT(number));
}

static void on_signal(int number, void *owner)
{
    Cluster *cluster = owner;
    if (number == SIGTSTP && cluster) {
        heartbeat_suspend(cluster);
    } else if (number == SIGTSTP) {
        signals_suspend();
    } else if (signal_means_stop(number)) {
        g_autofree char *pending = cluster ? cluster_pending(cluster) : NULL;
        if (pending)
            console_say("interrupted while waiting for %s", pending);
        task_start(exit_soon, GINT_TO_POINTER(number));
    }
}

void interruption_watch(Cluster *cluster)
{
    signals_hand_to((SignalHandler){on_signal, cluster});
}
