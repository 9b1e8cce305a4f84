/* The last thing that gpurun does: waiting for the readers of its output. */
#pragma once

/* Waits until all output has been written. After a signal it may give up, and then says how much
 * is lost. The process is to exit when it returns, so a second call never does. */
void drain_output(void);
