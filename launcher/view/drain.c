#include "launcher/view/drain.h"

#include "base/signals.h"
#include "launcher/view/console.h"
#include "launcher/view/writer.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

/* After a signal, for a reader that takes nothing. */
#define PATIENCE_SECONDS 30

/* Time is counted in ticks, which leaves out Ctrl-Z. */
enum {
    TICKS_A_SECOND = 10,
    ROOMY_PIPE_BYTES = 512 << 10,
};

/* If stderr is the pipe that nobody reads, it is enlarged, so that the note ends what is in it. */
static void note_loss(size_t bytes, const char *reason)
{
    if (!sink_is_terminal(sink_stderr()) && sink_backlog(sink_stderr()) > 0 &&
        fcntl(STDERR_FILENO, F_SETPIPE_SZ, ROOMY_PIPE_BYTES) > 0)
        g_usleep(G_USEC_PER_SEC / TICKS_A_SECOND); /* for the write that is under way */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0)
        dprintf(STDERR_FILENO, "%sgpurun: up to %zu bytes of output are lost: %s\n",
                sink_backlog(sink_stderr()) > 0 ? "\n" : "", bytes, reason);
    /* The writers run on until the process exits, and must add nothing after the note. */
    int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nothing, STDERR_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
}

void drain_output(void)
{
    static bool has_begun;
    static GCond never;
    while (has_begun && task_wait(&never, DEADLINE_NEVER))
        continue;
    has_begun = true;

    unsigned waited = 0, idle = 0, hurried = 0;
    for (size_t before = 0; !sinks_drain(deadline_after(1.0 / TICKS_A_SECOND));) {
        size_t left = writers_backlog();
        waited += signals_asked_to_stop() != 0;
        hurried += signals_asked_to_hurry();
        idle = waited > 0 && left == before ? idle + 1 : 0;
        before = left;
        if (hurried == TICKS_A_SECOND || idle == PATIENCE_SECONDS * TICKS_A_SECOND) {
            note_loss(left, hurried ? "a second Ctrl-C ended the wait for the reader"
                                    : "the reader took nothing for " G_STRINGIFY(
                                          PATIENCE_SECONDS) " s after a signal");
            return;
        }
        if (waited == TICKS_A_SECOND && !hurried && sink_backlog(sink_stderr()) == 0)
            console_say("%zu bytes of output wait for their reader; gpurun gives up at Ctrl-C, or "
                        "if nothing is read for %d s",
                        left, PATIENCE_SECONDS);
    }
}
