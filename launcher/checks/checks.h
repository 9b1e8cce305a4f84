/* The one table of checks. Pure. */
#pragma once

#include "launcher/plan/lineup.h"

/* Refuses a --skip-check that names no check. */
bool checks_validate(const JobSpec *spec, GError **error);

/* What must be looked at for the checks that will run. */
Looks checks_looks(const JobSpec *spec);

/* Also takes the findings of skipped checks out of the array. */
void checks_run(const Lineup *lineup, GPtrArray *findings);

/* Rows with tabs between their cells, for --list. */
char *checks_list(void);
