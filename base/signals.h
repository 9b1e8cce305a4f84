/* Signals to gpurun, delivered as callbacks of the main loop. */
#pragma once

#include <stdbool.h>

typedef struct {
    void (*handle)(int number, void *owner);
    void *owner;
} SignalHandler;

/* Catches HUP (except under nohup), INT, QUIT, TERM, USR1, USR2, TSTP and CONT. */
void signals_catch(void);

bool signal_means_stop(int number);
/* Whether such a signal has ever come. */
bool signals_asked_to_stop(void);

/* Returns the handler that it replaces. */
SignalHandler signals_hand_to(SignalHandler handler);

/* Does what SIGTSTP would have done, and returns when the process is continued. */
void signals_suspend(void);
