/* Says what the figures mean: the peak against the links, the gate, and a model's allreduce. */
#pragma once

#include "sweep.h"
#include "transport.h"

/* For rank 0. False if the peak is below --min-busbw. */
bool verdict_give(const struct runner *runner, const struct sweep *sweep,
                  const struct transport *transport);
