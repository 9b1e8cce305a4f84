/* A LinkTable's form in the JSON report. */
#include "base/text.h"
#include "launcher/view/json.h"
#include "launcher/view/link_table.h"

static json_t *real_or_null(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

void link_table_to_json(const LinkTable *table, json_t *report)
{
    if (table->links->len == 0)
        return;
    json_t *links = json_array();
    for (unsigned i = 0; i < table->links->len; i++) {
        const Link *link = table->links->pdata[i];
        json_array_append_new(links,
                              json_pack("{ss ss sf so}", "from", link->ends[SIDE_SENDING]->name,
                                        "to", link->ends[SIDE_RECEIVING]->name, "bits_per_second",
                                        link->rate, "rtt_seconds", real_or_null(link->round_trip)));
    }
    json_object_set_new(report, "links", links);
    json_object_set_new(report, "links_summary",
                        json_pack("{ss ss? sf so sf}", "method", table->is_nccl ? "nccl" : "tcp",
                                  "network", table->network, "usual_bits_per_second", table->usual,
                                  "speed_bits_per_second", real_or_null(link_table_speed(table)),
                                  "tolerance", table->tolerance));
}

bool link_table_add_json(LinkTable *table, json_t *entry, size_t index, GError **error)
{
    const char *from, *to;
    double rate;
    json_error_t problem;
    if (json_unpack_ex(entry, &problem, 0, "{ss ss sF}", "from", &from, "to", &to,
                       "bits_per_second", &rate) != 0)
        return input_error(error, "links[%zu] needs from, to and bits_per_second: %s", index,
                           problem.text);
    if (rate < 0)
        return input_error(error, "links[%zu] has a negative bits_per_second", index);
    LinkHost *sender = link_table_host(table, from);
    link_table_record(table, sender, link_table_host(table, to), rate,
                      json_number_at(entry, "rtt_seconds"));
    return true;
}

void link_table_set_summary(LinkTable *table, json_t *summary)
{
    const char *method = "tcp";
    link_table_calibrate(table);
    table->network = g_strdup(json_string_value(json_object_get(summary, "network")));
    json_unpack(summary, "{s?s s?F s?F}", "method", &method, "usual_bits_per_second", &table->usual,
                "tolerance", &table->tolerance);
    table->is_nccl = g_str_equal(method, "nccl");
    table->tolerance = CLAMP(table->tolerance, LINK_TOLERANCE, LINK_MAX_TOLERANCE);
}

LinkTable *link_table_from_json(const json_t *report, GError **error)
{
    g_autoptr(LinkTable) table = link_table_new();
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(report, "hosts"), index, entry)
        link_table_host(table, json_text_at(entry, "name"));
    json_array_foreach(json_object_get(report, "links"), index, entry)
    {
        if (!link_table_add_json(table, entry, index, error))
            return NULL;
    }
    link_table_set_summary(table, json_object_get(report, "links_summary"));
    return g_steal_pointer(&table);
}
