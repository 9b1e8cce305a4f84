/*
 * Inputs whose reduction is known, and exact in any order, for any type and number of ranks.
 *
 * Each element has an owner, the ranks taking turns, whose input decides the result; so a missing
 * rank shows. The value depends on the index and on the round; so misplaced and stale data show.
 */
#pragma once

#include "element.h"

/* The values repeat after this many. It is prime, so that a chunk that is delivered to the wrong
 * place does not line up with it. */
enum {
    PATTERN_PERIOD = 65521
};

struct pattern {
    enum element_type type;
    enum reduction reduction;
    int ranks;
    unsigned round;
    bool is_reduced; /* otherwise it is copied, and every rank has values of its own */
};

/* Each writes COUNT elements, from the index FIRST on. */
void pattern_input(const struct pattern *pattern, int rank, size_t first, void *array,
                   size_t count);
void pattern_result(const struct pattern *pattern, size_t first, void *array, size_t count);

size_t pattern_count_wrong(const struct pattern *pattern, const void *expected, const void *actual,
                           size_t count);
