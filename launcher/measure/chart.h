/* A bar for each size that the benchmark measured. Pure. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Takes the "bench" object of the JSON report, and draws the type and op that have the peak. NULL
 * if there is nothing to compare. */
char *chart_draw(const json_t *bench, bool unicode);
