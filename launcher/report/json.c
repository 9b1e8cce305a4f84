#include "launcher/report/json.h"

#include <stdlib.h>

enum {
    SCHEMA = 1,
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

char *json_report(bool ok, const GPtrArray *findings, const GArray *hosts, json_t *measured)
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
    json_t *report = json_pack("{si sb so so s[]}", "schema", SCHEMA, "ok", ok, "findings",
                               finding_list, "hosts", host_list, "links");
    json_object_update(report, measured);
    char *text = json_dumps(report, JSON_INDENT(2));
    char *line = g_strconcat(text, "\n", NULL);
    free(text);
    json_decref(report);
    return line;
}
