/* A process's place in the job, from the variables that gpurun and torchrun set. */
#pragma once

#include "../world.h"

struct rendezvous {
    const char *address, *port;
};

/* With none of the variables set, the process is alone. */
bool place_read(struct world *world, struct rendezvous *rendezvous, struct problem *problem);
