#include "launcher/view/size_rows.h"

#include "base/text.h"
#include "launcher/view/json.h"

bool sizes_add_json(GArray *rows, json_t *entry, size_t index, GError **error)
{
    SizeRow row = {.algbw = json_number_at(entry, "algbw_bytes_per_second"),
                   .busbw = json_number_at(entry, "busbw_bytes_per_second"),
                   .wrong = json_number_at(entry, "wrong")};
    json_error_t problem;
    if (json_unpack_ex(entry, &problem, 0, "{sF sF}", "bytes", &row.bytes, "seconds",
                       &row.seconds) != 0)
        return input_error(error, "bench.sizes[%zu] needs bytes and seconds: %s", index,
                           problem.text);
    g_snprintf(row.kind, sizeof row.kind, "%s %s", json_text_at(entry, "type"),
               json_text_at(entry, "op"));
    if (row.bytes >= 1 && row.seconds > 0)
        g_array_append_val(rows, row);
    return true;
}

GArray *sizes_from_json(const json_t *report, GError **error)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(SizeRow));
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(json_object_get(report, "bench"), "sizes"), index, entry)
    {
        if (!sizes_add_json(rows, entry, index, error))
            return NULL;
    }
    return g_steal_pointer(&rows);
}

char *sizes_describe_run(const json_t *bench)
{
    double ranks = json_number_at(bench, "ranks");
    g_autofree char *backend = g_ascii_strup(json_text_at(bench, "backend"), -1);
    return g_strdup_printf("%s on %.0f rank%s with %s", json_text_at(bench, "collective"), ranks,
                           ranks == 1 ? "" : "s", backend);
}
