/* The benchmark's command line, which gpurun reads too, so that a mistake starts nothing. */
#pragma once

#include "launcher/spec/spec.h"
#include "mpi-glue/allreduce/options.h"

/* The first word stands for the program. */
char **bench_options_join(const JobSpec *spec);
bool bench_options_parse(struct options *parsed, char **argv, GError **error);
