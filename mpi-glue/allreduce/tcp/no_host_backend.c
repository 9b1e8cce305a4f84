#include "../host_backend.h"

struct backend *host_backend_open(const struct world *world, const char *reason)
{
    struct problem problem;
    problem_set(&problem, "check nvidia-smi, or measure host memory with gpurun-allreduce",
                "without MPI only GPUs can be measured (%s)", reason);
    world_agree(world, &problem);
    return NULL;
}
