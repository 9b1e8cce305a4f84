#include "tests/unit/reports.h"

#include "launcher/view/link_table.h"
#include "tests/unit/harness.h"

json_t *report_of_links(unsigned count, const double *rates)
{
    g_autoptr(LinkTable) table = link_table_new();
    for (unsigned i = 0; i < count; i++)
        link_table_host(table, test_keep(g_strdup_printf("h%u", i)));
    for (unsigned from = 0; from < count; from++) {
        for (unsigned to = 0; to < count; to++) {
            if (from != to)
                link_table_record(table, table->hosts->pdata[from], table->hosts->pdata[to],
                                  1e9 * rates[from * count + to], 1e-4);
        }
    }
    link_table_calibrate(table);
    json_t *report = json_pack("{si}", "schema", 1);
    link_table_to_json(table, report);
    return report;
}

json_t *report_of_bench(int ranks, unsigned count, const double *times)
{
    json_t *sizes = json_array();
    double peak = 0;
    for (unsigned i = 0; i < count; i++) {
        int bytes = 1 << (20 + i);
        double algbw = bytes / (times[i] / 1e3), busbw = algbw * 2 * (ranks - 1) / ranks;
        peak = MAX(peak, busbw);
        json_array_append_new(sizes, json_pack("{si ss ss sf sf sf}", "bytes", bytes, "type",
                                               "float", "op", "sum", "seconds", times[i] / 1e3,
                                               "algbw_bytes_per_second", algbw,
                                               "busbw_bytes_per_second", busbw));
    }
    return json_pack("{si s{ss si ss sf so}}", "schema", 1, "bench", "collective", "allreduce",
                     "ranks", ranks, "backend", "nccl", "peak_busbw_bytes_per_second", peak,
                     "sizes", sizes);
}
