#include "backend_choice.h"
#include "options.h"
#include "sweep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2
};

/* Asks the launcher rather than MPI, so that help and usage errors need no working MPI. */
static bool is_first_process(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *rank = getenv(variables[i]);
        if (rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}

static int benchmark(const struct options *options)
{
    static struct world world;
    /* Rows appear as they are measured, and survive a deadline. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    world_join(&world, options->timeout_seconds);
    struct backend *backend = backend_choose(&world, options);
    bool passed = backend && sweep_run(&world, backend, options);
    if (backend)
        backend->methods->close(backend);
    world_leave(&world);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct options options;
    struct problem problem;
    bool valid = options_parse(&options, argc, argv, &problem);
    if (valid && !options.help && !options.version)
        return benchmark(&options);

    /* If the others failed too, mpirun could kill the first process before it had spoken. */
    if (!is_first_process())
        return EXIT_SUCCESS;
    if (!valid) {
        problem_print(&problem, NULL);
        return EXIT_USAGE;
    }
    fputs(options.help ? options_help : "gpurun-allreduce " GPURUN_VERSION "\n", stdout);
    return EXIT_SUCCESS;
}
