/* Finds the NCCL that pip or conda installed for the first Python on PATH, without running Python.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

bool python_nccl_find(char path[PATH_MAX]);
