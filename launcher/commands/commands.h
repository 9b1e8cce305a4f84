/* The subcommands. Each runs as a task, and returns gpurun's exit status. */
#pragma once

#include "launcher/settings/settings.h"

enum {
    STATUS_ERROR_FOUND = 1,
    STATUS_USAGE = 2,
};

int command_bench(const Settings *settings);
int command_run(const Settings *settings);
int command_check(const Settings *settings);
int command_list_checks(void);
int command_check_build(const Settings *settings);
/* ps and stop. */
int command_jobs(const Settings *settings);
int command_hosts(const Settings *settings);
int command_links(const Settings *settings);
