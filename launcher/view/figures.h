/* Measured numbers: their middle, and how they are written. Pure. */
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

/* An array of double. */
GArray *figures_new(void);
void figures_add(GArray *figures, double value);
/* These sort the array, and take the higher or lower of two middle values. 0 if it is empty. */
double figures_high_median(GArray *figures);
double figures_low_median(GArray *figures);
