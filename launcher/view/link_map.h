/* What the heat maps of the terminal and of the web page have in common. Pure. */
#pragma once

#include "launcher/view/link_table.h"

typedef enum {
    GRADE_FINE,
    GRADE_SLOW,
    GRADE_VERY_SLOW,
    GRADE_FAILED,
    GRADE_COUNT,
} Grade;

Grade link_map_grade(const LinkTable *table, double rate);
/* Its words in a legend. */
char *link_map_explain(const LinkTable *table, Grade grade);

/* The hosts that were measured, in order. Of more than the limit, those with the slowest links. */
GPtrArray *link_map_hosts(const LinkTable *table, unsigned limit);

/* Two lines: what was measured, and its usual rate and round trip. */
char *link_map_summary(const LinkTable *table);
