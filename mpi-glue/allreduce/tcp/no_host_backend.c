#include "../host_backend.h"

struct backend *host_backend_open(const struct world *world, enum collective collective,
                                  const char *reason)
{
    (void)collective;
    struct problem problem = {.kind = PROBLEM_NO_GPU};
    problem_set(&problem, "check nvidia-smi, or measure host memory with gpurun-allreduce",
                "without MPI only GPUs can be measured (%s)", reason);
    world_agree(world, &problem);
    return NULL;
}
