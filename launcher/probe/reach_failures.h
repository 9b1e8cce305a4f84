/* Turns failed paths into the fewest hosts that explain them. Pure. */
#pragma once

#include "launcher/probe/reach_test.h"

void reach_failures_report(const GArray *results, const Candidate *candidate,
                           const NetworkHost *hosts, Severity severity, GPtrArray *findings);
