#include "launcher/measure/gauge.h"

Finding *gauge_lose(Party *party, const Stream *stream)
{
    party->host->is_gone = true;
    g_autofree char *trouble = stream_trouble(stream);
    Finding *finding =
        findings_add(party->member->findings, SEVERITY_ERROR, "links.dropped-out",
                     party->host->name, "dropped out while %s", party->member->stage);
    finding_explain(finding, "%s", trouble);
    finding_advise(finding,
                   "`gpurun check -H " FINDING_HOST "` shows whether it is still up and well");
    /* It has cost one deadline already. */
    party->member->hangs |= !stream->ended;
    return finding;
}

void gauge_record_failure(Meeting *meeting, Party *from, Party *to, const char *trouble)
{
    Link *link = link_table_record(meeting->table, from->host, to->host, 0, 0);
    g_free(link->trouble);
    link->trouble = g_strdup(trouble);
}
