/*
 * Inputs whose reduction is known, and exact in any order, for any type and number of ranks.
 *
 * Each element has an owner, the ranks taking turns, whose input decides the result; so a missing
 * rank shows. The value depends on the index and on the round; so misplaced and stale data show.
 */
#pragma once

#include "element.h"

struct pattern {
    enum element_type type;
    enum reduction reduction;
    int ranks;
    unsigned round;
};

/* Each writes the first COUNT elements. */
void pattern_input(const struct pattern *pattern, int rank, void *array, size_t count);
void pattern_result(const struct pattern *pattern, void *array, size_t count);

/* EXPECTED comes from pattern_result. */
size_t pattern_count_wrong(const struct pattern *pattern, const void *expected, const void *actual,
                           size_t count);
