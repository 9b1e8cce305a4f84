#include "table.h"

#include "program.h"
#include "record.h"

#include <stdarg.h>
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
        fprintf(output, "#  %.*s\n", (int)sizeof all[i].text, all[i].text);
    free(all);
    free(own);
}

void table_header(const struct runner *runner)
{
    const struct world *world = runner->world;
    const struct options *options = runner->options;
    if (world->rank == 0) {
        bool multiplied = options->step_factor > 1;
        fprintf(output, "# " PROGRAM_NAME " %s: %s\n", GPURUN_VERSION, runner->backend->title);
        fprintf(output,
                "# minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d "
                "validation: %d\n#\n# Using devices\n",
                options->min_bytes, runner->buffer_bytes,
                multiplied ? (size_t)options->step_factor : options->step_bytes,
                multiplied ? "factor" : "bytes", options->warmups, options->iterations,
                options->checks);
    }
    print_ranks(world, runner->backend);
    if (world->rank != 0)
        return;
    fprintf(output, "#\n#%74s%31s\n", "out-of-place", "in-place");
    fprintf(output, HEADING, "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
            "#wrong", "time", "algbw", "busbw", "#wrong");
    fprintf(output, HEADING, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "",
            "(us)", "(GB/s)", "(GB/s)", "");
}

/* With as many decimals as fit, two at most. */
static void print_figure(double value, int width)
{
    for (int decimals = 2; decimals >= 0; decimals--) {
        if (snprintf(NULL, 0, "%.*f", decimals, value) <= width) {
            fprintf(output, "  %*.*f", width, decimals, value);
            return;
        }
    }
    fprintf(output, "  %*.1e", width, value);
}

static void print_measurement(const struct operation *operation,
                              const struct measurement *measurement)
{
    print_figure(measurement->seconds * 1e6, 7);
    print_figure(operation_algbw(operation, measurement->seconds) / 1e9, 6);
    print_figure(operation_busbw(operation, measurement->seconds) / 1e9, 6);
    if (measurement->is_verified)
        fprintf(output, "  %6zu", measurement->wrong);
    else
        fprintf(output, "  %6s", "N/A");
}

void table_row(const struct row *row)
{
    const struct operation *operation = &row->operation;
    fprintf(output, "%12zu  %12zu  %8s  %6s  %6d", operation_bytes(operation), operation->count,
            element_type_names[operation->type], operation_reduction_name(operation),
            operation->collective == COLLECTIVE_BROADCAST ? 0 : -1);
    print_measurement(operation, &row->out_of_place);
    print_measurement(operation, &row->in_place);
    fputc('\n', output);
}

void table_note(const struct world *world, const char *format, ...)
{
    if (world->rank != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    fputs("# ", output);
    vfprintf(output, format, arguments);
    fputc('\n', output);
    va_end(arguments);
}

void table_footer(const struct row *rows, size_t count, size_t wrong)
{
    double total = 0;
    for (const struct row *row = rows; row < rows + count; row++)
        total += operation_busbw(&row->operation, row->out_of_place.seconds) +
                 operation_busbw(&row->operation, row->in_place.seconds);
    fprintf(output, "# Out of bounds values : %zu %s\n", wrong, wrong ? "FAILED" : "OK");
    fprintf(output, "# Avg bus bandwidth    : %g\n#\n", total / 2 / (double)count / 1e9);
}

void table_percentiles(const struct row *rows, size_t count)
{
    fprintf(output,
            "# Single operations, out of place (us)\n# %10s  %8s  %6s  %7s  %7s  %7s  %7s  %7s\n",
            "size", "type", "redop", "min", "p50", "p95", "p99", "max");
    for (const struct row *row = rows; row < rows + count; row++) {
        const struct percentiles *times = &row->percentiles;
        const double figures[] = {times->min, times->p50, times->p95, times->p99, times->max};
        fprintf(output, "# %10zu  %8s  %6s", operation_bytes(&row->operation),
                element_type_names[row->operation.type], operation_reduction_name(&row->operation));
        for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
            print_figure(figures[i] * 1e6, 7);
        fputc('\n', output);
    }
    fputs("#\n", output);
}
