#include "launcher/view/baseline.h"

#include "launcher/view/baseline_parts.h"

bool baseline_compare(const Baseline *baseline, const json_t *report, Severity severity,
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
