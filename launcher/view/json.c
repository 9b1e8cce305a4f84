#include "launcher/view/json.h"

#include <stdlib.h>

enum {
    DIGITS = 12,
};

static json_t *pack_finding(const Finding *finding)
{
    json_t *hosts = json_array();
    for (unsigned i = 0; i < finding->hosts->len; i++)
        json_array_append_new(hosts, json_string(finding->hosts->pdata[i]));
    g_autofree char *message = finding_message(finding), *fix = finding_fix(finding);
    return json_pack("{ss ss so ss ss}", "check", finding->check, "severity",
                     severity_name(finding->severity), "hosts", hosts, "message", message, "fix",
                     fix);
}

json_t *json_report(bool ok, const GPtrArray *findings, const GArray *hosts, json_t *measured)
{
    json_t *finding_list = json_array(), *host_list = json_array();
    for (unsigned i = 0; i < findings->len; i++)
        json_array_append_new(finding_list, pack_finding(findings->pdata[i]));
    for (unsigned i = 0; i < hosts->len; i++) {
        const ReportedHost *host = &g_array_index(hosts, ReportedHost, i);
        json_array_append_new(host_list,
                              json_pack("{ss so}", "name", host->name, "slots",
                                        host->slots ? json_integer(host->slots) : json_null()));
    }
    json_t *report = json_pack("{si sb so so s[]}", "schema", JSON_REPORT_SCHEMA, "ok", ok,
                               "findings", finding_list, "hosts", host_list, "links");
    json_object_update(report, measured);
    return report;
}

char *json_report_text(const json_t *report)
{
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(DIGITS));
    char *line = g_strconcat(text, "\n", NULL);
    free(text);
    return line;
}

const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
