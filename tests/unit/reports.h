/* JSON reports for tests. The caller owns each. */
#pragma once

#include <jansson.h>

/* Every pair of the hosts h0 onwards. The rates are in Gbit/s, a row for each sender. */
json_t *report_of_links(unsigned count, const double *rates);

/* An allreduce of 1 MiB and each double of it. The times are in milliseconds. */
json_t *report_of_bench(int ranks, unsigned count, const double *times);
