#include "launcher/measure/chart.h"

#include "mpi-glue/allreduce/units.h"

#include <glib.h>

enum {
    BAR_COLUMNS = 50,
    MAX_BARS = 40,
};

static double busbw_of(const json_t *size)
{
    return json_number_value(json_object_get(size, "busbw_bytes_per_second"));
}

static bool agree_on(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static void draw_bar(GString *text, const json_t *size, double peak, bool unicode)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    g_string_append_printf(text, "%7s  %11s  ",
                           units_size(json_number_value(json_object_get(size, "bytes"))).text,
                           units_rate(busbw_of(size)).text);
    unsigned length = (unsigned)(CLAMP(busbw_of(size) / peak, 0, 1) * BAR_COLUMNS * 8);
    for (unsigned column = 0; column < length / 8; column++)
        g_string_append(text, unicode ? "█" : "=");
    g_string_append_printf(text, "%s\n", unicode ? eighths[length % 8] : "");
}

char *chart_draw(const json_t *bench, bool unicode)
{
    const json_t *sizes = json_object_get(bench, "sizes"), *peak = NULL;
    size_t index;
    json_t *size;
    json_array_foreach(sizes, index, size)
    {
        if (busbw_of(size) > busbw_of(peak))
            peak = size;
    }
    g_autoptr(GPtrArray) series = g_ptr_array_new();
    json_array_foreach(sizes, index, size)
    {
        if (agree_on(size, peak, "type") && agree_on(size, peak, "op"))
            g_ptr_array_add(series, size);
    }
    if (series->len < 2)
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "\n%7s  %11s\n", "size", "busbw");
    unsigned stride = (series->len + MAX_BARS - 1) / MAX_BARS;
    for (unsigned i = 0; i < series->len; i++) {
        if (i % stride == 0 || series->pdata[i] == peak)
            draw_bar(text, series->pdata[i], busbw_of(peak), unicode);
    }
    g_string_append_c(text, '\n');
    return g_string_free(text, FALSE);
}
