/* The hosts that a batch scheduler gave this job.
 *
 * Schedulers count CPU cores, and a GPU job wants a rank for each GPU. So the Hosts returned here
 * have no slots. */
#pragma once

#include "hostfile/host.h"

/* From names and ranges, with any repeats: SLURM_JOB_NODELIST, LSB_HOSTS, or PBS's node file. */
GPtrArray *allocation_from_names(const char *text, GError **error);

/* From "name cores name cores": LSB_MCPU_HOSTS. */
GPtrArray *allocation_from_pairs(const char *text, GError **error);
