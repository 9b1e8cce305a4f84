/* The output, in all_reduce_perf's layout so that scripts written for it read ours. */
#pragma once

#include "backend.h"
#include "options.h"
#include "world.h"

struct measurement {
    double seconds;      /* for one operation */
    double algbw, busbw; /* GB/s */
    size_t wrong;
};

struct row {
    struct operation operation;
    struct measurement out_of_place, in_place;
};

/* Every process calls these, and rank 0 prints. */
void table_header(const struct world *world, const struct backend *backend,
                  const struct options *options, size_t max_bytes);
void table_row(const struct world *world, const struct row *row, bool verified);
void table_note(const struct world *world, const char *note);
void table_footer(const struct world *world, size_t wrong, double mean_busbw);
