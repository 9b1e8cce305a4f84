/* Signals to gpurun, delivered as callbacks of the main loop. */
#pragma once

#include <stdbool.h>

typedef struct {
    void (*handle)(int number, void *owner);
    void *owner;
} SignalHandler;

/* Catches HUP, INT, QUIT, TERM, USR1, USR2, TSTP and CONT. One that gpurun inherited as ignored,
 * as from nohup or a script's &, stays ignored. */
void signals_catch(void);

bool signal_means_stop(int number);
/* The first such signal that has come, or 0. */
int signals_asked_to_stop(void);
/* Whether a Ctrl-C has followed it. */
bool signals_asked_to_hurry(void);

/* Returns the handler that it replaces. */
SignalHandler signals_hand_to(SignalHandler handler);

/* Called when gpurun's terminal may have changed its size. NULL for none. */
void signals_watch_resize(void (*on_resize)(void *owner), void *owner);

/* Does what SIGTSTP would have done, and returns when the process is continued. */
void signals_suspend(void);
