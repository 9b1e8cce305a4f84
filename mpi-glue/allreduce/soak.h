/* Repeats one operation for --duration, verifying as it goes, and reports where it slowed down. */
#pragma once

#include "runner.h"

/* Every process must call this. */
void soak_run(struct runner *runner, const struct row *row);
