/* What the files behind baseline.h share. */
#pragma once

#include "launcher/view/baseline.h"
#include "launcher/view/link_table.h"
#include "launcher/view/size_rows.h"

struct Baseline {
    LinkTable *links;
    GArray *sizes;          /* of SizeRow */
    GPtrArray *bench_hosts; /* names */
    char *run;              /* see sizes_describe_run() */
};

/* Each returns whether the new run covers the baseline. */
bool baseline_compare_links(const Baseline *baseline, const LinkTable *now, Severity severity,
                            GPtrArray *findings);
bool baseline_compare_sizes(const Baseline *baseline, const json_t *report, Severity severity,
                            GPtrArray *findings);
