/* Every process connects to rank 0 twice: for the exchanges, and for notes. */
#include "../exchange.h"

#include "../program.h"
#include "../record.h"
#include "sockets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum line {
    LINE_MAIN,
    LINE_NOTES,
    LINE_COUNT
};

enum {
    GREETING_SECONDS = 2
};

struct greeting {
    char program[32];
    int size, rank, line;
};

static const struct greeting blank_greeting = {"gpurun-nccl " GPURUN_VERSION};

static const struct world *job;
static int (*peers)[LINE_COUNT]; /* by rank; -1 where there is no connection */

bool exchange_is_first_process(void)
{
    const char *rank = getenv("RANK");
    return !rank || strtol(rank, NULL, 10) == 0;
}

void exchange_print_version(void)
{
    puts("with no MPI");
}

static bool is_expected(const struct greeting *greeting)
{
    return memcmp(greeting->program, blank_greeting.program, sizeof greeting->program) == 0 &&
           greeting->size == job->size && greeting->rank > 0 && greeting->rank < job->size &&
           greeting->line >= 0 && greeting->line < LINE_COUNT &&
           peers[greeting->rank][greeting->line] < 0;
}

/* Anything may connect to an open port, so a stranger is dropped and the wait goes on. */
static bool admit(int connection)
{
    struct greeting greeting;
    socket_limit_wait(connection, GREETING_SECONDS);
    if (!socket_receive(connection, &greeting, sizeof greeting) || !is_expected(&greeting) ||
        !socket_send(connection, &greeting, sizeof greeting)) {
        close(connection);
        return false;
    }
    socket_limit_wait(connection, 0);
    peers[greeting.rank][greeting.line] = connection;
    return true;
}

static bool accept_all(const struct meeting_point *point, struct problem *problem)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int listener = socket_listen(point, problem);
    if (listener < 0)
        return false;
    for (int missing = (job->size - 1) * LINE_COUNT; missing > 0;) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0)
            missing -= admit(connection);
        else if (errno != ECONNABORTED && errno != EINTR)
            return problem_set(problem, "raise the limit on open files (ulimit -Hn)",
                               "cannot accept the other ranks: %s", strerror(errno));
    }
    close(listener);
    return true;
}

static void require_peer(int rank, bool is_there)
{
    if (is_there)
        return;
    struct problem problem = {.kind = PROBLEM_LOST_PEER};
    problem_set(&problem, "", RECORD_LOST_PEER "%d: Connection closed by peer", rank);
    world_abort(job, &problem);
}

/* gpurun may still be holding the port for rank 0, and drop what connects. So rank 0 answers. */
static bool is_welcome(int connection, enum line line)
{
    struct greeting greeting = blank_greeting, answer;
    greeting.size = job->size;
    greeting.rank = job->rank;
    greeting.line = line;
    return socket_send(connection, &greeting, sizeof greeting) &&
           socket_receive(connection, &answer, sizeof answer) &&
           memcmp(&greeting, &answer, sizeof answer) == 0;
}

static bool connect_to_first(const struct meeting_point *point, struct problem *problem)
{
    for (int line = 0; line < LINE_COUNT;) {
        int connection = socket_connect(point, problem);
        if (connection < 0)
            return false;
        if (is_welcome(connection, line)) {
            peers[0][line++] = connection;
        } else {
            close(connection);
            usleep(SOCKET_RETRY_MICROSECONDS);
        }
    }
    return true;
}

void exchange_open(struct world *world)
{
    job = world;
    struct meeting_point point;
    struct problem problem = {0};
    if (!place_read(world, &point, &problem))
        world_abort(world, &problem);
    peers = world_allocate(world, world->size, sizeof *peers);
    memset(peers, -1, world->size * sizeof *peers);
    world->carries_notes = true;
    if (world->size > 1 && !(world->rank == 0 ? accept_all : connect_to_first)(&point, &problem))
        world_abort(world, &problem);
}

bool exchange_find_absent(bool *absent)
{
    for (int rank = 1; rank < job->size; rank++)
        absent[rank] = peers[rank][LINE_MAIN] < 0 || peers[rank][LINE_NOTES] < 0;
    return true;
}

void exchange_gather(const void *data, void *all, size_t size)
{
    if (job->rank != 0) {
        require_peer(0, socket_send(peers[0][LINE_MAIN], data, size));
        return;
    }
    memcpy(all, data, size);
    for (int rank = 1; rank < job->size; rank++)
        require_peer(rank, socket_receive(peers[rank][LINE_MAIN], (char *)all + rank * size, size));
}

void exchange_broadcast(void *data, size_t size)
{
    if (job->rank != 0)
        require_peer(0, socket_receive(peers[0][LINE_MAIN], data, size));
    for (int rank = 1; job->rank == 0 && rank < job->size; rank++)
        require_peer(rank, socket_send(peers[rank][LINE_MAIN], data, size));
}

void exchange_barrier(void)
{
    char token = 0;
    free(world_gather(job, &token, 1));
    exchange_broadcast(&token, 1);
}

/* The sockets close with the process. */
void exchange_close(void)
{
}

void exchange_send_note(const void *note, size_t size)
{
    socket_send(peers[0][LINE_NOTES], note, size);
}

int exchange_receive_note(void *note, size_t size)
{
    for (int rank = 1; rank < job->size; rank++) {
        int line = peers[rank][LINE_NOTES];
        if (line >= 0 && recv(line, note, size, MSG_PEEK | MSG_DONTWAIT) == (ssize_t)size &&
            socket_receive(line, note, size))
            return rank;
    }
    return -1;
}
