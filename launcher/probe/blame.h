/* Turns failed probes into the fewest hosts that explain them. Pure. */
#pragma once

#include "launcher/probe/trial.h"

void blame_hosts(const GArray *probes, const Candidate *candidate, const NetworkHost *hosts,
                 Severity severity, GPtrArray *findings);
