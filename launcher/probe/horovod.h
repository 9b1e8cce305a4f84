/* What a host's Horovod says that it was built with. This takes seconds, so no launch asks. */
#pragma once

#include "launcher/probe/facts.h"

/* The survey must have its facts. Returns the report in horovodrun's layout, or NULL if an error
 * was added to the findings. */
char *horovod_describe_build(Survey *survey);
