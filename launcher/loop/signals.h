/* Signals to gpurun, delivered as callbacks of the main loop. */
#pragma once

typedef struct {
    void (*handle)(int number, void *owner);
    void *owner;
} SignalHandler;

/* Catches HUP (except under nohup), INT, QUIT, TERM, USR1, USR2 and TSTP. */
void signals_catch(void);

/* Returns the handler that it replaces. */
SignalHandler signals_hand_to(SignalHandler handler);

/* Does what SIGTSTP would have done, and returns when the process is continued. */
void signals_suspend(void);
