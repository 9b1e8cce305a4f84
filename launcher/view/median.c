#include "launcher/view/median.h"

GArray *samples_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(double));
}

void samples_add(GArray *samples, double value)
{
    g_array_append_val(samples, value);
}

static int by_value(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double in_order_at(GArray *samples, unsigned index)
{
    g_array_sort(samples, by_value);
    return index < samples->len ? g_array_index(samples, double, index) : 0;
}

double samples_high_median(GArray *samples)
{
    return in_order_at(samples, samples->len / 2);
}

double samples_low_median(GArray *samples)
{
    return in_order_at(samples, (samples->len - 1) / 2);
}
