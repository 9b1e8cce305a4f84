/* The parts of baseline_compare(). Each returns whether the new run covers the baseline. */
#pragma once

#include "launcher/view/finding.h"
#include "launcher/view/linktable.h"
#include "launcher/view/sizes.h"

bool baseline_compare_links(const json_t *baseline, const LinkTable *now, Severity severity,
                            GPtrArray *findings);
bool baseline_compare_sizes(const json_t *baseline, const json_t *report, Severity severity,
                            GPtrArray *findings);
