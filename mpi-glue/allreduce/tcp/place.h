/* A process's place in the job, from the variables that gpurun and torchrun set. */
#pragma once

#include "../world.h"

struct meeting_point {
    const char *address, *port;
};

/* With none of the variables set, the process is alone. */
bool place_read(struct world *world, struct meeting_point *point, struct problem *problem);
