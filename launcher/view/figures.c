#include "launcher/view/figures.h"

/* From here on, three digits would round to 1000. */
#define NEXT_UNIT 999.5

Figure figure_plain(double value)
{
    Figure figure;
    int decimals = value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    g_snprintf(figure.text, sizeof figure.text, "%.*f", decimals, value);
    return figure;
}

const char *figure_rate_unit(double bits_per_second, double *size)
{
    const char *const *unit = (const char *[]){"bit/s", "kbit/s", "Mbit/s", "Gbit/s", NULL};
    for (*size = 1; unit[1] && bits_per_second / *size >= NEXT_UNIT; unit++)
        *size *= 1000;
    return *unit;
}

Figure figure_rate(double bits_per_second)
{
    double size;
    const char *unit = figure_rate_unit(bits_per_second, &size);
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%s %s", figure_plain(bits_per_second / size).text,
               unit);
    return figure;
}

Figure figure_shortfall(double value, double reference)
{
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%.0f%%", 100 * (1 - value / reference));
    return figure;
}
