/* A bar for each size that the benchmark measured. */
#pragma once

#include <jansson.h>

/* Takes the "bench" object of the JSON report, and draws the type and op that have the peak. It
 * shows nothing unless stderr is a terminal and there are sizes to compare. */
void chart_show(const json_t *bench);
