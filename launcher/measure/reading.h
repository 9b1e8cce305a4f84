/* Follows the benchmark's stdout. It shows the table, the progress and the chart, and makes results
 * and findings of the records that come between the lines. */
#pragma once

#include "launcher/job/launch.h"

#include <jansson.h>

typedef struct Reading Reading;

/* Asks the benchmark on each host for records. The table goes to the sink. */
Reading *reading_new(Cluster *cluster, const Plan *plan, Sink *table);
const Listener *reading_listener(Reading *reading);

/* Adds the findings, and "bench" to `measured` if any size was measured. Frees the reading. */
void reading_finish(Reading *reading, GPtrArray *findings, json_t *measured);
