#include "backend_choice.h"
#include "exchange.h"
#include "options.h"
#include "program.h"
#include "sweep.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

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
    world_leave();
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
    if (!exchange_is_first_process())
        return EXIT_SUCCESS;
    if (!valid) {
        problem_print(&problem, NULL);
        return EXIT_USAGE;
    }
    fputs(options.help ? options_help : PROGRAM_NAME " " GPURUN_VERSION "\n", stdout);
    return EXIT_SUCCESS;
}
