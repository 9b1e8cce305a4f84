/* Finds a Python interpreter's packages as it would itself, without starting it. */
#pragma once

#include <glob.h>
#include <stdbool.h>

/* The files that match a pattern, such as "horovod/torch/mpi_lib*.so", in the first of the
 * interpreter's package folders that has any. After true, the caller calls globfree(). */
bool python_find_files(const char *interpreter, const char *pattern, glob_t *found);
