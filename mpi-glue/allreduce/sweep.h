/* Measures every size, type and reduction that the options ask for, and prints their rows. */
#pragma once

#include "runner.h"

struct sweep {
    struct row *rows; /* for the caller to free */
    size_t count;
    size_t peak; /* the row that is fastest out of place */
};

/* Every process must call these. */

/* Makes the buffers and prints the header. Returns false on all once a problem has been reported.
 */
bool sweep_prepare(struct runner *runner);
struct sweep sweep_run(struct runner *runner);
