#include "element.h"

#include <math.h>
#include <stdint.h>

const char *const element_type_names[TYPE_COUNT] = {
    "int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16",
};
const char *const reduction_names[REDUCE_COUNT] = {"sum", "prod", "max", "min", "avg"};

static const struct {
    size_t size;
    double exact_limit;
} traits[TYPE_COUNT] = {
    [TYPE_INT8] = {1, INT8_MAX},     [TYPE_UINT8] = {1, UINT8_MAX}, [TYPE_INT32] = {4, INT32_MAX},
    [TYPE_UINT32] = {4, UINT32_MAX}, [TYPE_INT64] = {8, 0x1p53},    [TYPE_UINT64] = {8, 0x1p53},
    [TYPE_HALF] = {2, 0x1p11},       [TYPE_FLOAT] = {4, 0x1p24},    [TYPE_DOUBLE] = {8, 0x1p53},
    [TYPE_BFLOAT16] = {2, 0x1p8},
};

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    /* How many more fraction bits a float has. */
    HALF_SHIFT = 13,
    BFLOAT16_SHIFT = 16
};

/* The exponent biases of float and half are 127 and 15. */
static const float half_bias_ratio = 0x1p112F;

union float_bits {
    float value;
    uint32_t bits;
};

static uint32_t shift_to_nearest_even(uint32_t bits, int shift)
{
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

static float half_decode(uint16_t half)
{
    uint32_t magnitude = half & (HALF_SIGN - 1);
    union float_bits wide = {.bits = magnitude << HALF_SHIFT};
    float value = magnitude >= HALF_INFINITY ? INFINITY : wide.value * half_bias_ratio;
    return half & HALF_SIGN ? -value : value;
}

static uint16_t half_encode(float value)
{
    union float_bits wide = {.value = fabsf(value) / half_bias_ratio};
    uint32_t magnitude = shift_to_nearest_even(wide.bits, HALF_SHIFT);
    return (value < 0 ? HALF_SIGN : 0) | (magnitude < HALF_INFINITY ? magnitude : HALF_INFINITY);
}

static float bfloat16_decode(uint16_t bfloat16)
{
    return (union float_bits){.bits = (uint32_t)bfloat16 << BFLOAT16_SHIFT}.value;
}

static uint16_t bfloat16_encode(float value)
{
    return shift_to_nearest_even((union float_bits){.value = value}.bits, BFLOAT16_SHIFT);
}

size_t element_size(enum element_type type)
{
    return traits[type].size;
}

bool element_is_integer(enum element_type type)
{
    return type <= TYPE_UINT64;
}

double element_exact_limit(enum element_type type)
{
    return traits[type].exact_limit;
}

double element_load(enum element_type type, const void *array, size_t index)
{
    switch (type) {
    case TYPE_INT8:
        return ((const int8_t *)array)[index];
    case TYPE_UINT8:
        return ((const uint8_t *)array)[index];
    case TYPE_INT32:
        return ((const int32_t *)array)[index];
    case TYPE_UINT32:
        return ((const uint32_t *)array)[index];
    case TYPE_INT64:
        return (double)((const int64_t *)array)[index];
    case TYPE_UINT64:
        return (double)((const uint64_t *)array)[index];
    case TYPE_FLOAT:
        return ((const float *)array)[index];
    case TYPE_HALF:
        return half_decode(((const uint16_t *)array)[index]);
    case TYPE_BFLOAT16:
        return bfloat16_decode(((const uint16_t *)array)[index]);
    default:
        return ((const double *)array)[index];
    }
}

void element_store(enum element_type type, void *array, size_t index, double value)
{
    switch (type) {
    case TYPE_INT8:
        ((int8_t *)array)[index] = (int8_t)value;
        break;
    case TYPE_UINT8:
        ((uint8_t *)array)[index] = (uint8_t)value;
        break;
    case TYPE_INT32:
        ((int32_t *)array)[index] = (int32_t)value;
        break;
    case TYPE_UINT32:
        ((uint32_t *)array)[index] = (uint32_t)value;
        break;
    case TYPE_INT64:
        ((int64_t *)array)[index] = (int64_t)value;
        break;
    case TYPE_UINT64:
        ((uint64_t *)array)[index] = (uint64_t)value;
        break;
    case TYPE_FLOAT:
        ((float *)array)[index] = (float)value;
        break;
    case TYPE_HALF:
        ((uint16_t *)array)[index] = half_encode((float)value);
        break;
    case TYPE_BFLOAT16:
        ((uint16_t *)array)[index] = bfloat16_encode((float)value);
        break;
    default:
        ((double *)array)[index] = value;
    }
}
