#include "launcher/job/culprit.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    /* A rank that calls MPI_Abort() exits this soon after MPI has dismissed the others. */
    ABORT_MICROSECONDS = 200 * 1000,
    /* MPI_ERR_UNKNOWN. A rank of Open MPI 5 whose peer has gone exits so, and mpirun says why. */
    STATUS_OF_A_LOST_PEER = 14,
};

/* The further down, the surer that it is the cause. */
typedef enum {
    GUILT_VICTIM,
    GUILT_RUNTIME_GAVE_UP,
    GUILT_RANK_FAILED,
    GUILT_RANK_KILLED,
    GUILT_RUNTIME_KILLED,
    GUILT_HELPER_LOST,
} Guilt;

/* What Horovod, Gloo, NCCL, PyTorch and the MPIs say when another rank has gone. */
static const char *const victims_say[] = {
    "Horovod has been shut down",
    "Connection reset by peer",
    "Connection closed by",
    "Connection was likely closed",
    "Broken pipe",
    "Socket closed",
    "Socket unexpectedly closed",
    "ncclRemoteError",
    "remote process exited",
    "peer process has unexpectedly disconnected",
    "Process failed",
    "OFI call",
    "OFI poll failed",
};

bool culprit_tells_of_a_lost_peer(const char *words)
{
    for (size_t i = 0; i < G_N_ELEMENTS(victims_say); i++) {
        if (strstr(words, victims_say[i]))
            return true;
    }
    return false;
}

bool culprit_has_lost_a_peer(const Casualty *rank)
{
    return rank->wait_status == W_EXITCODE(STATUS_OF_A_LOST_PEER, 0) ||
           culprit_tells_of_a_lost_peer(rank->last_words->str);
}

int culprit_abort_status(const char *words)
{
    const char *call = strstr(words, "application called MPI_Abort(");
    const char *comma = call ? strchr(call, ',') : NULL;
    return comma ? MAX((unsigned char)strtol(comma + 1, NULL, 10), 1) : 0;
}

static Guilt guilt_of(const Casualty *casualty, gint64 runtime_gone)
{
    int status = casualty->wait_status;
    if (casualty->kind == CASUALTY_HELPER)
        return GUILT_HELPER_LOST;
    /* mpirun tells its ranks and daemons to go before it goes itself. */
    if (casualty->kind == CASUALTY_DISMISSAL ||
        (casualty->kind == CASUALTY_RUNTIME && casualty->host > 0 && status == 0))
        return GUILT_VICTIM;
    if (casualty->kind == CASUALTY_RUNTIME)
        return WIFSIGNALED(status) ? GUILT_RUNTIME_KILLED : GUILT_RUNTIME_GAVE_UP;
    if (culprit_abort_status(casualty->last_words->str))
        return GUILT_RANK_FAILED;
    /* MPI sees a large process's sockets close long before we see it end. */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return GUILT_RANK_KILLED;
    if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGPIPE : casualty->time >= runtime_gone)
        return GUILT_VICTIM;
    return culprit_has_lost_a_peer(casualty) ? GUILT_VICTIM : GUILT_RANK_FAILED;
}

static const Casualty *find(const GArray *casualties, Guilt *most)
{
    const Casualty *culprit = NULL;
    gint64 runtime_gone = G_MAXINT64;
    for (unsigned i = 0; i < casualties->len; i++) {
        const Casualty *casualty = &g_array_index(casualties, Casualty, i);
        Guilt guilt = guilt_of(casualty, runtime_gone);
        if (!culprit || guilt > *most) {
            culprit = casualty;
            *most = guilt;
        }
        if (casualty->kind == CASUALTY_RUNTIME)
            runtime_gone = MIN(runtime_gone, casualty->time);
        else if (casualty->kind == CASUALTY_DISMISSAL)
            runtime_gone = MIN(runtime_gone, casualty->time + ABORT_MICROSECONDS);
    }
    return culprit;
}

const Casualty *culprit_find(const GArray *casualties)
{
    Guilt guilt = GUILT_VICTIM;
    return find(casualties, &guilt);
}

bool culprit_is_in_doubt(const GArray *casualties)
{
    Guilt guilt = GUILT_VICTIM;
    find(casualties, &guilt);
    return guilt == GUILT_VICTIM;
}
