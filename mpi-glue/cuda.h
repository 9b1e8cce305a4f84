/* Which NVIDIA driver runs which CUDA, by NVIDIA's release notes. */
#pragma once

#include <stdbool.h>

/* Field by field, so that 570.124 is after 570.26, and 12 is the same as 12.0. */
int cuda_compare_versions(const char *a, const char *b);

/* The driver that came with this CUDA, and the oldest that runs programs built with it. NULL for a
 * CUDA that is not known. */
const char *cuda_first_driver(const char *cuda);
const char *cuda_oldest_driver(const char *cuda);

/* The newest CUDA that came with this driver, as far as the table goes. */
const char *cuda_offered_by(const char *driver);
/* Whether it may offer a newer one than that. */
bool cuda_is_after_the_known(const char *driver);

/* Takes a value of CUDA_VISIBLE_DEVICES, or NULL if it is not set. */
bool cuda_hides_every_gpu(const char *visible);
