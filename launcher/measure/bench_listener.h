/* Gives a job's stdout to the benchmark's reader. */
#pragma once

#include "launcher/job/launch.h"
#include "launcher/measure/benchmark_reader.h"

typedef struct {
    Listener listener;
    BenchmarkReader *reader;
} BenchListener;

/* Asks the benchmark on each host for records. The table goes to the sink. */
BenchListener *bench_listener_new(const Plan *plan, Sink *table);
/* Adds the findings, and "bench" to `measured` if any size was measured. Frees the listener. */
void bench_listener_finish(BenchListener *self, const GPtrArray *offered, GPtrArray *findings,
                           json_t *measured);
