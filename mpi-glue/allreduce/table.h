/* The output, in all_reduce_perf's layout so that scripts written for it read ours. */
#pragma once

#include "runner.h"

/* Every process must call this one, and rank 0 prints. */
void table_header(const struct runner *runner);

/* A line that starts with #, from rank 0 only. Scripts find the footer by the word "bandwidth", so
 * no note may have it. */
void table_note(const struct world *world, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These are for rank 0. */
void table_row(const struct row *row);
void table_footer(const struct row *rows, size_t count, size_t wrong);
void table_percentiles(const struct row *rows, size_t count);
