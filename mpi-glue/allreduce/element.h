/* The data types and reductions that can be measured. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Both enums have NCCL's values and are passed to it as they are. */
enum element_type {
    TYPE_INT8,
    TYPE_UINT8,
    TYPE_INT32,
    TYPE_UINT32,
    TYPE_INT64,
    TYPE_UINT64,
    TYPE_HALF,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_BFLOAT16,
    TYPE_COUNT
};

enum reduction {
    REDUCE_SUM,
    REDUCE_PROD,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_AVG,
    REDUCE_COUNT
};

extern const char *const element_type_names[TYPE_COUNT];
extern const char *const reduction_names[REDUCE_COUNT];

size_t element_size(enum element_type type);
bool element_is_integer(enum element_type type);

/* The type, and a double too, holds every whole number from 0 to this one exactly. */
double element_exact_limit(enum element_type type);

double element_load(enum element_type type, const void *array, size_t index);

/* Integers are truncated, and must be in range. Floating types round to nearest. */
void element_store(enum element_type type, void *array, size_t index, double value);
