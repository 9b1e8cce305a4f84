/* Signals that come while no job is running. They end gpurun at once, and the helpers clean up when
 * they find it gone. */
#pragma once

#include "launcher/fleet/fleet.h"

/* The fleet, which may be NULL, says what gpurun was waiting for. */
void interruption_watch(Fleet *fleet);
