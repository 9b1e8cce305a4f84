/* Runs, times and verifies one operation. Every process must make the same calls. */
#pragma once

#include "backend.h"
#include "options.h"
#include "world.h"

struct runner {
    const struct world *world;
    struct backend *backend;
    const struct options *options;
    size_t buffer_bytes;
    bool was_interrupted;
    unsigned verifications;
    size_t own_wrong, wrong; /* elements so far: on this process, and on all */
};

/* Of single operations, each as long as its slowest rank took. In seconds. */
struct percentiles {
    double min, p50, p95, p99, max;
};

struct measurement {
    double seconds; /* for one operation */
    bool is_verified;
    size_t wrong;
};

struct row {
    struct operation operation;
    struct measurement out_of_place, in_place;
    struct percentiles percentiles;
};

/* Queues COUNT operations back to back, waits once, and returns the seconds that this took. */
double runner_run(const struct runner *runner, const struct operation *operation,
                  enum buffer source, int count);

/* Makes the checks of -c, and returns the wrong elements of all processes. */
size_t runner_verify(struct runner *runner, const struct operation *operation, enum buffer source);

/* Empty unless this process has had wrong results. */
struct problem runner_problem(const struct runner *runner);

struct row runner_measure(struct runner *runner, const struct operation *operation);

/* Sorts the values, and returns the least one that is no smaller than PERCENT of them. */
double percentile(double *values, size_t count, unsigned percent);
