#include "table.h"

#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HALF_HEADING "  %7s  %6s  %6s  %6s"
#define HEADING "# %10s  %12s  %8s  %6s  %6s" HALF_HEADING HALF_HEADING "\n"

struct rank_line {
    char text[HOST_NAME_SIZE + 256];
};

static void print_ranks(const struct world *world, const struct backend *backend)
{
    struct rank_line *own = world_allocate(world, backend->devices, sizeof *own);
    for (int i = 0; i < backend->devices; i++)
        snprintf(own[i].text, sizeof own[i].text, "Rank %2d Group  0 Pid %6d on %10s device %s",
                 world->rank * backend->devices + i, getpid(), world->host,
                 backend->methods->device_name(backend, i));
    struct rank_line *all = world_gather(world, own, backend->devices * sizeof *own);
    for (int i = 0; all && i < world->size * backend->devices; i++)
        printf("#  %s\n", all[i].text);
    free(all);
    free(own);
}

void table_header(const struct world *world, const struct backend *backend,
                  const struct options *options, size_t max_bytes)
{
    if (world->rank == 0) {
        bool multiplied = options->step_factor > 1;
        printf("# " PROGRAM_NAME " %s: %s\n", GPURUN_VERSION, backend->title);
        printf("# minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d "
               "validation: %d\n#\n# Using devices\n",
               options->min_bytes, max_bytes,
               multiplied ? (size_t)options->step_factor : options->step_bytes,
               multiplied ? "factor" : "bytes", options->warmups, options->iterations,
               options->checks);
    }
    print_ranks(world, backend);
    if (world->rank != 0)
        return;
    printf("#\n#%74s%31s\n", "out-of-place", "in-place");
    printf(HEADING, "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong",
           "time", "algbw", "busbw", "#wrong");
    printf(HEADING, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)",
           "(GB/s)", "(GB/s)", "");
}

/* With as many decimals as fit, two at most. */
static void print_figure(double value, int width)
{
    for (int decimals = 2; decimals >= 0; decimals--) {
        if (snprintf(NULL, 0, "%.*f", decimals, value) <= width) {
            printf("  %*.*f", width, decimals, value);
            return;
        }
    }
    printf("  %*.1e", width, value);
}

static void print_measurement(const struct measurement *measurement, bool verified)
{
    print_figure(measurement->seconds * 1e6, 7);
    print_figure(measurement->algbw, 6);
    print_figure(measurement->busbw, 6);
    if (verified)
        printf("  %6zu", measurement->wrong);
    else
        printf("  %6s", "N/A");
}

void table_row(const struct world *world, const struct row *row, bool verified)
{
    if (world->rank != 0)
        return;
    const struct operation *operation = &row->operation;
    printf("%12zu  %12zu  %8s  %6s  %6s", operation_bytes(operation), operation->count,
           element_type_names[operation->type], reduction_names[operation->reduction], "-1");
    print_measurement(&row->out_of_place, verified);
    print_measurement(&row->in_place, verified);
    putchar('\n');
}

void table_note(const struct world *world, const char *note)
{
    if (world->rank == 0)
        printf("# %s\n", note);
}

void table_footer(const struct world *world, size_t wrong, double mean_busbw)
{
    if (world->rank != 0)
        return;
    printf("# Out of bounds values : %zu %s\n", wrong, wrong ? "FAILED" : "OK");
    printf("# Avg bus bandwidth    : %g\n", mean_busbw);
}
