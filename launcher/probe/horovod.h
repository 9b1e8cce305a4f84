/* What a host's Horovod says that it was built with. This takes seconds, so no launch asks. */
#pragma once

#include "launcher/fleet/connection.h"
#include "launcher/probe/facts.h"

/* The report in horovodrun's layout, or NULL if an error was added to the findings. */
char *horovod_describe_build(const Connection *connection, const Facts *facts, GPtrArray *findings);
