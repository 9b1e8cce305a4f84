#include "place.h"

#include <stdint.h>
#include <stdlib.h>

enum {
    MAX_PROCESSES = 1 << 16
};

static const char fix[] = "start it with `gpurun --no-mpi`, or set RANK, WORLD_SIZE, LOCAL_RANK, "
                          "LOCAL_WORLD_SIZE, MASTER_ADDR and MASTER_PORT for each process";

static bool read_text(const char *name, const char **text, struct problem *problem)
{
    *text = getenv(name);
    if (*text && **text)
        return true;
    problem_set(problem, fix, "%s is not set", name);
    return false;
}

static bool read_number(const char *name, int least, int most, int *number, struct problem *problem)
{
    const char *text;
    if (!read_text(name, &text, problem))
        return false;
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < least || value > most)
        return problem_set(problem, fix, "%s is '%s', not a number from %d to %d", name, text,
                           least, most);
    *number = (int)value;
    return true;
}

bool place_read(struct world *world, struct rendezvous *rendezvous, struct problem *problem)
{
    world->size = world->local_size = 1;
    if (!getenv("RANK") && !getenv("WORLD_SIZE"))
        return true;
    if (!read_number("WORLD_SIZE", 1, MAX_PROCESSES, &world->size, problem) ||
        !read_number("RANK", 0, world->size - 1, &world->rank, problem))
        return false;
    int port;
    if (world->size > 1 &&
        !(read_number("LOCAL_WORLD_SIZE", 1, world->size, &world->local_size, problem) &&
          read_number("LOCAL_RANK", 0, world->local_size - 1, &world->local_rank, problem) &&
          read_text("MASTER_ADDR", &rendezvous->address, problem) &&
          read_number("MASTER_PORT", 1, UINT16_MAX, &port, problem)))
        return false;
    rendezvous->port = getenv("MASTER_PORT");
    world->leader = world->rank - world->local_rank;
    return true;
}
