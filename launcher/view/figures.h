/* How measured numbers are written. Pure. */
#pragma once

#include "mpi-glue/allreduce/units.h"

#include <glib.h>

typedef struct figure Figure;

/* Three significant digits, or more before the point: "9.41", "191" */
Figure figure_plain(double value);
/* "9.41 Gbit/s" */
Figure figure_rate(double bits_per_second);
/* How far the value is below the reference: "20%" */
Figure figure_shortfall(double value, double reference);

/* The unit that figure_rate() takes for this rate, and its size. */
const char *figure_rate_unit(double bits_per_second, double *size);
