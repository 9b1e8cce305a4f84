#include "backend_choice.h"
#include "deadline.h"
#include "exchange.h"
#include "nccl_log.h"
#include "options.h"
#include "program.h"
#include "record.h"
#include "soak.h"
#include "sweep.h"
#include "table.h"
#include "verdict.h"
#include "watchdog.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

/* Under the mpirun of another MPI, each process is a job of its own, with a table that looks right.
 */
static bool is_one_job(const struct world *world)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};
    struct problem problem = {.kind = PROBLEM_SPAN};
    for (size_t i = 0; i < sizeof variables / sizeof *variables && world->size == 1; i++) {
        const char *size = getenv(variables[i]);
        if (size && strtol(size, NULL, 10) > 1)
            problem_set(&problem, HOW_TO_START,
                        "%s processes were started, but this one is running alone", size);
    }
    return world_agree(world, &problem);
}

static bool were_results_right(const struct runner *runner)
{
    struct problem problem = runner_problem(runner);
    return world_agree(runner->world, &problem);
}

static bool measure(struct runner *runner)
{
    if (!sweep_prepare(runner))
        return false;
    const struct options *options = runner->options;
    struct sweep sweep = sweep_run(runner);
    if (options->soak_seconds > 0)
        soak_run(runner, &sweep.rows[sweep.count - 1]);
    if (runner->world->rank == 0) {
        table_footer(sweep.rows, sweep.count, runner->wrong);
        if (options->lists_percentiles)
            table_percentiles(sweep.rows, sweep.count);
        struct record record;
        record_begin(&record, "swept");
        record_send(&record);
    }
    struct transport transport =
        transport_find(runner->world, runner->backend, options->collective);
    bool passes = runner->world->rank != 0 || verdict_give(runner, &sweep, &transport);
    world_broadcast(&passes, sizeof passes);
    free(transport.slowest);
    free(sweep.rows);
    return were_results_right(runner) && passes && !runner->was_interrupted;
}

static int benchmark(const struct options *options)
{
    static struct world world;
    output_open();
    gethostname(world.host, sizeof world.host - 1);
    nccl_log_capture(&world);
    watchdog_start(&world, options->timeout_seconds);
    exchange_open(&world);
    watchdog_open();
    world_gather_hosts(&world);

    struct backend *backend = is_one_job(&world) ? backend_choose(&world, options) : NULL;
    bool passed = backend && measure(&(struct runner){&world, backend, options});
    if (backend)
        backend->methods->close(backend);
    nccl_log_choices();

    /* A process that fails must not get rank 0 stopped before that has said why. */
    world_barrier();
    watchdog_close();
    exchange_close();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct options options;
    struct problem problem = {0};
    bool valid = options_parse(&options, argc, argv, &problem);
    if (valid && !options.help && !options.version)
        return benchmark(&options);

    /* If the others failed too, mpirun could kill the first process before it had printed. */
    if (!exchange_is_first_process())
        return EXIT_SUCCESS;
    if (!valid) {
        problem_print(&problem, NULL);
        return EXIT_USAGE;
    }
    fputs(options.help ? options_help : PROGRAM_NAME " " GPURUN_VERSION "\n", stdout);
    if (!options.help)
        exchange_print_version();
    return EXIT_SUCCESS;
}
