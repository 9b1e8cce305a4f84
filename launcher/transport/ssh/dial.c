#include "launcher/transport/ssh/dial.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* How long an address has to itself before the next is tried beside it. */
enum {
    HEAD_START_MS = 200
};

typedef struct {
    GArray *pending; /* struct pollfd */
    int problem;     /* the most telling errno so far */
} Race;

static void note_problem(Race *race, int problem)
{
    if (race->problem != ECONNREFUSED)
        race->problem = problem;
}

static bool start(Race *race, const struct addrinfo *address)
{
    struct pollfd attempt = {
        socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLOUT};
    if (attempt.fd >= 0 &&
        (connect(attempt.fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)) {
        g_array_append_val(race->pending, attempt);
        return true;
    }
    note_problem(race, errno);
    if (attempt.fd >= 0)
        close(attempt.fd);
    return false;
}

static int await_winner(Race *race, int milliseconds)
{
    if (poll((struct pollfd *)(void *)race->pending->data, race->pending->len, milliseconds) <= 0)
        return -1;
    for (unsigned i = race->pending->len; i-- > 0;) {
        struct pollfd attempt = g_array_index(race->pending, struct pollfd, i);
        if (!attempt.revents)
            continue;
        g_array_remove_index(race->pending, i);
        int problem = 0;
        getsockopt(attempt.fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
        if (!problem)
            return attempt.fd;
        note_problem(race, problem);
        close(attempt.fd);
    }
    return -1;
}

static void explain(const Race *race, Fault *fault)
{
    if (race->problem == ECONNREFUSED)
        fault_set(fault, FAULT_REFUSED, NULL);
    else if (race->pending->len > 0 || race->problem == 0 || race->problem == ETIMEDOUT)
        fault_set(fault, FAULT_TIMEOUT, NULL);
    else if (race->problem == EHOSTUNREACH || race->problem == ENETUNREACH)
        fault_set(fault, FAULT_UNREACHABLE, g_strerror(race->problem));
    else
        fault_set(fault, FAULT_OTHER, g_strerror(race->problem));
}

int dial(const struct addrinfo *addresses, Deadline deadline, Fault *fault)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    Race race = {pending};
    const struct addrinfo *next = addresses;
    int winner = -1;
    for (int left; winner < 0 && (left = deadline_milliseconds(deadline)) > 0;) {
        for (bool started = false; next && !started; next = next->ai_next)
            started = start(&race, next);
        if (pending->len == 0)
            break;
        winner = await_winner(&race, next ? MIN(left, HEAD_START_MS) : left);
    }
    if (winner < 0)
        explain(&race, fault);
    for (unsigned i = 0; i < pending->len; i++)
        close(g_array_index(pending, struct pollfd, i).fd);
    return winner;
}
