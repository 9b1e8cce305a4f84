/* The job's hosts: where they come from, which are left out, and what each one uses. */
#pragma once

#include "launcher/spec/draft.h"

/* Sets the hosts of the draft's settings. */
bool roster_build(Draft *draft, GError **error);
