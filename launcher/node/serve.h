/* Obeys the launcher until it says to quit or is gone, then ends every descendant. */
#pragma once

#include "folders.h"

typedef struct {
    int input, output;      /* to the launcher */
    char **arguments;       /* for the launcher to see */
    const Folders *folders; /* NULL for an agent or a rank, which takes no callers */
    int release;            /* takes the status for mpirun to see; -1 if it is our own */
} Service;

/* Returns the exit status. */
int serve(const Service *service);

/* `pkill gpurun` and batch schedulers signal the helpers along with gpurun, and the ranks must
 * still get their grace. A helper ends when gpurun says, or is gone. */
void serve_ignore_requests_to_stop(void);
