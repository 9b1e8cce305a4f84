/* Shows what the ranks of a silent job are doing. */
#pragma once

#include "launcher/job/job.h"

void stall_show(const Job *job);
