#include "reduce.h"

#include <math.h>
#include <stdint.h>

struct short_float {
    int fraction_bits, bias;
};

static struct short_float format_of(ncclDataType_t type)
{
    return type == ncclHalf ? (struct short_float){10, 15} : (struct short_float){7, 127};
}

/* Infinity and NaN come out as large numbers, which no verified result is near. */
static double short_float_decode(struct short_float format, uint16_t bits)
{
    int one = 1 << format.fraction_bits;
    int exponent = (bits & INT16_MAX) / one;
    double significand = bits % one + (exponent ? one : 0);
    int scale = (exponent ? exponent : 1) - format.bias - format.fraction_bits;
    return ldexp(bits > INT16_MAX ? -significand : significand, scale);
}

static uint16_t short_float_encode(struct short_float format, double value)
{
    double magnitude = fmin(fabs(value), short_float_decode(format, INT16_MAX));
    int exponent = ilogb(fmax(magnitude, ldexp(1, 1 - format.bias)));
    long significand = lrint(ldexp(magnitude, format.fraction_bits - exponent));
    long bits = ((long)(exponent + format.bias - 1) << format.fraction_bits) + significand;
    return bits | (value < 0 ? INT16_MAX + 1 : 0);
}

static double rounded(ncclDataType_t type, double value)
{
    if (type == ncclHalf || type == ncclBfloat16)
        return short_float_decode(format_of(type), short_float_encode(format_of(type), value));
    return type == ncclFloat ? (float)value : value;
}

static double load_real(ncclDataType_t type, const void *array, size_t index)
{
    if (type == ncclDouble)
        return ((const double *)array)[index];
    if (type == ncclFloat)
        return ((const float *)array)[index];
    return short_float_decode(format_of(type), ((const uint16_t *)array)[index]);
}

static void store_real(ncclDataType_t type, void *array, size_t index, double value)
{
    if (type == ncclDouble)
        ((double *)array)[index] = value;
    else if (type == ncclFloat)
        ((float *)array)[index] = (float)value;
    else
        ((uint16_t *)array)[index] = short_float_encode(format_of(type), value);
}

/* Rounds at every step, and averages by scaling each input first, as NCCL does. */
static void reduce_reals(void *result, const void *inputs, int ranks, size_t count,
                         ncclDataType_t type, ncclRedOp_t op)
{
    double scale = op == ncclAvg ? rounded(type, 1.0 / ranks) : 1;
    for (size_t i = 0; i < count; i++) {
        double total = rounded(type, load_real(type, inputs, i) * scale);
        for (int rank = 1; rank < ranks; rank++) {
            double next = rounded(type, load_real(type, inputs, rank * count + i) * scale);
            total = rounded(type, op == ncclProd  ? total * next
                                  : op == ncclMax ? fmax(total, next)
                                  : op == ncclMin ? fmin(total, next)
                                                  : total + next);
        }
        store_real(type, result, i, total);
    }
}

/* Sums and products wrap around. */
#define REDUCE_INTEGERS(type) \
    for (size_t i = 0; i < count; i++) { \
        type total = ((const type *)inputs)[i]; \
        for (int rank = 1; rank < ranks; rank++) { \
            type next = ((const type *)inputs)[rank * count + i]; \
            if (op == ncclProd) \
                __builtin_mul_overflow(total, next, &total); \
            else if (op == ncclSum || op == ncclAvg) \
                __builtin_add_overflow(total, next, &total); \
            else if (op == ncclMax ? next > total : next < total) \
                total = next; \
        } \
        ((type *)result)[i] = op == ncclAvg ? total / ranks : total; \
    }

void reduce_arrays(void *result, const void *inputs, int ranks, size_t count, ncclDataType_t type,
                   ncclRedOp_t op)
{
    switch (type) {
    case ncclInt8:
        REDUCE_INTEGERS(int8_t)
        break;
    case ncclUint8:
        REDUCE_INTEGERS(uint8_t)
        break;
    case ncclInt32:
        REDUCE_INTEGERS(int32_t)
        break;
    case ncclUint32:
        REDUCE_INTEGERS(uint32_t)
        break;
    case ncclInt64:
        REDUCE_INTEGERS(int64_t)
        break;
    case ncclUint64:
        REDUCE_INTEGERS(uint64_t)
        break;
    default:
        reduce_reals(result, inputs, ranks, count, type, op);
    }
}

size_t reduce_element_size(ncclDataType_t type)
{
    static const size_t sizes[ncclNumTypes] = {
        [ncclInt8] = 1,   [ncclUint8] = 1, [ncclInt32] = 4, [ncclUint32] = 4, [ncclInt64] = 8,
        [ncclUint64] = 8, [ncclHalf] = 2,  [ncclFloat] = 4, [ncclDouble] = 8, [ncclBfloat16] = 2,
    };
    return type < ncclNumTypes ? sizes[type] : 0;
}
