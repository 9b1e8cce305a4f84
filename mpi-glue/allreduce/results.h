/* The records of a sweep, from which gpurun makes its JSON report. Rank 0 sends them. */
#pragma once

#include "runner.h"

void results_send_setup(const struct runner *runner);
/* PEAK is the fastest row so far, so that a run that is cut short has one too. */
void results_send_row(const struct row *row, const struct row *peak);
