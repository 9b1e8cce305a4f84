/* Says why the hosts' interfaces make no network. Pure. */
#pragma once

#include "launcher/probe/candidate.h"

/* Adds at least one error. */
void mismatch_explain(const NetworkHost *hosts, unsigned count, GPtrArray *findings);
