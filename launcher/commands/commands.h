/* The subcommands. Each runs as a task, and returns gpurun's exit status. */
#pragma once

#include "launcher/spec/spec.h"

enum {
    STATUS_ERROR_FOUND = 1,
    STATUS_USAGE = 2,
};

int command_bench(const JobSpec *spec);
int command_run(const JobSpec *spec);
int command_check(const JobSpec *spec);
int command_list_checks(void);
int command_check_build(const JobSpec *spec);
/* ps and stop. */
int command_jobs(const JobSpec *spec);
int command_fetch(const JobSpec *spec);
int command_hosts(const JobSpec *spec);
int command_links(const JobSpec *spec);
