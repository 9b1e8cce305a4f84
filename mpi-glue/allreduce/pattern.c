#include "pattern.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Neither the owner's input nor the result goes above this. */
static uint64_t ceiling(const struct pattern *pattern)
{
    return (uint64_t)element_exact_limit(pattern->type) - 1;
}

/* From a quarter to a half of the ceiling, and never the same in two rounds in a row. */
static uint64_t owner_input(const struct pattern *pattern, size_t index)
{
    uint64_t quarter = ceiling(pattern) / 4;
    uint64_t scattered = (index * UINT64_C(0x9e3779b97f4a7c15)) >> 11;
    return quarter + (scattered + pattern->round) % quarter;
}

/* How many ranks after the owner add 1 to a sum: all, unless that could overflow the type. */
static uint64_t sum_helpers(const struct pattern *pattern)
{
    uint64_t others = pattern->ranks - 1;
    return others < ceiling(pattern) / 2 ? others : ceiling(pattern) / 2;
}

static uint64_t input(const struct pattern *pattern, int rank, size_t index)
{
    if (!pattern->is_reduced)
        return owner_input(pattern, index + (size_t)rank * PATTERN_PERIOD);
    uint64_t places_after_owner = (index + pattern->round + rank) % pattern->ranks;
    if (places_after_owner == 0)
        return owner_input(pattern, index);
    switch (pattern->reduction) {
    case REDUCE_SUM:
        return places_after_owner <= sum_helpers(pattern);
    case REDUCE_MIN:
        return ceiling(pattern);
    case REDUCE_AVG:
        /* NCCL scales before it adds, so each further term would bring a rounding. */
        return 0;
    default:
        return 1;
    }
}

void pattern_input(const struct pattern *pattern, int rank, size_t first, void *array, size_t count)
{
    for (size_t i = 0; i < count; i++)
        element_store(pattern->type, array, i,
                      (double)input(pattern, rank, (first + i) % PATTERN_PERIOD));
}

void pattern_result(const struct pattern *pattern, size_t first, void *array, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t total = owner_input(pattern, (first + i) % PATTERN_PERIOD);
        if (pattern->reduction == REDUCE_SUM)
            total += sum_helpers(pattern);
        int divisor = pattern->reduction == REDUCE_AVG ? pattern->ranks : 1;
        element_store(pattern->type, array, i, (double)total / divisor);
    }
}

size_t pattern_count_wrong(const struct pattern *pattern, const void *expected, const void *actual,
                           size_t count)
{
    if (memcmp(expected, actual, count * element_size(pattern->type)) == 0)
        return 0;
    /* An average is rounded three times: 1/ranks, the product, and our own quotient. */
    bool rounded = pattern->reduction == REDUCE_AVG && !element_is_integer(pattern->type);
    double tolerance = rounded ? 4 / element_exact_limit(pattern->type) : 0;
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        double right = element_load(pattern->type, expected, i);
        wrong += !(fabs(element_load(pattern->type, actual, i) - right) <= right * tolerance);
    }
    return wrong;
}
