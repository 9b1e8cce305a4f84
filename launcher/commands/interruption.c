#include "launcher/commands/interruption.h"

#include "base/signals.h"
#include "launcher/job/machine.h"
#include "launcher/view/console.h"
#include "launcher/view/drain.h"

#include <signal.h>
#include <unistd.h>

static void exit_soon(void *number)
{
    drain_output();
    _exit(STATUS_SIGNAL + GPOINTER_TO_INT(number));
}

static void on_signal(int number, void *owner)
{
    Fleet *fleet = owner;
    if (number == SIGTSTP && fleet) {
        fleet_suspend(fleet);
    } else if (number == SIGTSTP) {
        signals_suspend();
    } else if (signal_means_stop(number)) {
        g_autofree char *pending = fleet ? fleet_pending(fleet) : NULL;
        if (pending)
            console_say("interrupted while waiting for %s", pending);
        task_start(exit_soon, GINT_TO_POINTER(number));
    }
}

void interruption_watch(Fleet *fleet)
{
    signals_hand_to((SignalHandler){on_signal, fleet});
}
