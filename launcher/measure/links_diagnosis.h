/* What the samples say is at fault. Pure. */
#pragma once

#include "launcher/view/finding.h"
#include "launcher/view/link_table.h"

/* What is slow gets this severity; what carries nothing at all is an error. Returns whether all
 * hosts and pairs keep up with each other. */
bool links_diagnose(const LinkTable *table, Severity severity, GPtrArray *findings);
