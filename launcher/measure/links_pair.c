#include "launcher/measure/links_pair.h"

Finding *endpoint_drop(Endpoint *endpoint, const Stream *stream)
{
    endpoint->host->is_gone = true;
    g_autofree char *trouble = stream_trouble(stream);
    Finding *finding =
        findings_add(endpoint->findings, SEVERITY_ERROR, "links.dropped-out", endpoint->host->name,
                     "dropped out while %s", *endpoint->connection->stage);
    finding_explain(finding, "%s", trouble);
    finding_advise(finding,
                   "`gpurun check -H " FINDING_HOST "` shows whether it is still up and well");
    /* It has cost one deadline already. */
    *endpoint->connection->is_stuck |= !stream->ended;
    return finding;
}

void pair_test_fail(PairTest *test, Endpoint *from, Endpoint *to, const char *trouble)
{
    Link *link = link_table_record(test->table, from->host, to->host, 0, 0);
    g_free(link->trouble);
    link->trouble = g_strdup(trouble);
}
