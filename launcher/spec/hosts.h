/* The job's hosts: where they come from, which are left out, and what each one uses. */
#pragma once

#include "launcher/spec/builder.h"

/* Sets the hosts of the spec. */
bool builder_make_hosts(SpecBuilder *builder, GError **error);
