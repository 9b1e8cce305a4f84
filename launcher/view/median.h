/* The middle of some measured numbers. Pure. */
#pragma once

#include <glib.h>

/* An array of double. */
GArray *samples_new(void);
void samples_add(GArray *samples, double value);
/* These sort the array, and take the higher or lower of two middle values. 0 if it is empty. */
double samples_high_median(GArray *samples);
double samples_low_median(GArray *samples);
