/* The parts of baseline_compare(). Each returns whether the new run covers the baseline. */
#pragma once

#include "launcher/report/finding.h"
#include "launcher/report/linktable.h"
#include "launcher/report/sizes.h"

bool baseline_compare_links(const json_t *baseline, const LinkTable *now, Severity severity,
                            GPtrArray *findings);
bool baseline_compare_sizes(const json_t *baseline, const json_t *report, Severity severity,
                            GPtrArray *findings);
