/* Repeats one operation for --duration, verifying as it goes, and reports where it slowed down. */
#pragma once

#include "trial.h"

/* Every process must call this. */
void soak_run(struct trial *trial, const struct row *row);
