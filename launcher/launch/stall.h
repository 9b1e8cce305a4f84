/* Shows what the ranks of a silent job are doing. */
#pragma once

#include "launcher/launch/job.h"

void stall_show(const Job *job);
