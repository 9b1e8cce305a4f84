#include "launcher/view/baseline.h"

#include "base/text.h"
#include "launcher/view/baseline_parts.h"
#include "launcher/view/json.h"

static bool has_kind(const json_t *report, BaselineKind kind, GError **error)
{
    static const char *const commands[] = {
        [BASELINE_TCP] = "gpurun links",
        [BASELINE_NCCL_PAIRS] = "gpurun links --nccl-pairs",
        [BASELINE_BENCH] = "gpurun bench",
    };
    g_autoptr(LinkTable) links = link_table_from_json(report, error);
    g_autoptr(GArray) sizes = links ? sizes_from_json(report, error) : NULL;
    if (!sizes)
        return false;
    if (links->links->len == 0 && sizes->len == 0)
        return input_error(error, "the report has no measurements; `%s --json FILE` saves some",
                           commands[kind]);
    BaselineKind found = sizes->len > 0   ? BASELINE_BENCH
                         : links->is_nccl ? BASELINE_NCCL_PAIRS
                                          : BASELINE_TCP;
    return found == kind || input_error(error, "the report is of `%s`, but this is `%s`",
                                        commands[found], commands[kind]);
}

json_t *baseline_parse(const char *text, const char *path, BaselineKind kind, GError **error)
{
    json_error_t problem;
    json_t *report = json_loads(text, 0, &problem);
    unsigned line = 0;
    if (!*text_skip_spaces(text)) {
        input_error(error, "the file is empty; a run that was stopped leaves its report so");
    } else if (!report) {
        input_error(error, "not a report of --json: %s", problem.text);
        line = (unsigned)MAX(problem.line, 0);
    } else if (json_number_at(report, "schema") != JSON_REPORT_SCHEMA) {
        input_error(error, "not a report of --json: it lacks \"schema\": %d", JSON_REPORT_SCHEMA);
    } else if (has_kind(report, kind, error)) {
        return report;
    }
    json_decref(report);
    input_error_locate(error, path, line);
    return NULL;
}

bool baseline_compare(const json_t *baseline, const json_t *report, Severity severity,
                      GPtrArray *findings)
{
    unsigned before = findings->len;
    g_autoptr(LinkTable) links = link_table_from_json(report, NULL);
    g_autoptr(GArray) sizes = sizes_from_json(report, NULL);
    bool can_replace;
    if (links && links->links->len > 0)
        can_replace = baseline_compare_links(baseline, links, severity, findings);
    else if (sizes && sizes->len > 0)
        can_replace = baseline_compare_sizes(baseline, report, severity, findings);
    else
        return false;
    for (unsigned i = before; i < findings->len; i++)
        can_replace = can_replace && ((const Finding *)findings->pdata[i])->severity != severity;
    if (findings->len == before)
        findings_add(findings, SEVERITY_NOTE, "baseline.kept", NULL,
                     "nothing that both runs measured has become slower");
    return can_replace;
}
