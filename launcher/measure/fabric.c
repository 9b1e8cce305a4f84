#include "launcher/measure/fabric.h"

#include "launcher/measure/gauge.h"
#include "launcher/measure/rounds.h"
#include "launcher/view/console.h"
#include "launcher/view/figures.h"

typedef struct {
    LinkTable *table;
    GPtrArray *parties; /* of the table's hosts */
} Campaign;

static void meet(void *data)
{
    Meeting *meeting = data;
    (meeting->table->is_nccl ? gauge_nccl : gauge_tcp)(meeting);
    for (unsigned i = 0; i < G_N_ELEMENTS(meeting->parties); i++) {
        const Party *from = meeting->parties[i], *to = meeting->parties[1 - i];
        const Link *link = link_between(from->host, to->host);
        from->member->stage = NULL;
        if (link)
            console_trace("%s to %s: %s, the best of %u", from->host->name, to->host->name,
                          figure_rate(link->rate).text, link->readings);
    }
}

static void hold_round(const Campaign *campaign, const GArray *pairs, const char *name)
{
    if (pairs->len == 0)
        return;
    g_autoptr(GPtrArray) meetings = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < pairs->len; i++) {
        const Pair *pair = &g_array_index(pairs, Pair, i);
        Meeting *meeting = g_new(Meeting, 1);
        *meeting = (Meeting){campaign->table,
                             {campaign->parties->pdata[pair->first->index],
                              campaign->parties->pdata[pair->second->index]}};
        g_ptr_array_add(meetings, meeting);
    }
    g_autofree char *progress = g_strdup_printf("gpurun: measuring %u %s, %s", pairs->len,
                                                pairs->len == 1 ? "pair" : "pairs", name);
    console_progress(progress);
    gint64 start = g_get_monotonic_time();
    tasks_for_each(meetings, meet);
    console_trace("%s took %.3f s", name, seconds_since(start));
}

static void hold_rounds(const Campaign *campaign, bool all_pairs)
{
    unsigned count = rounds_in_survey(campaign->parties->len, all_pairs);
    for (unsigned round = 0; round < count; round++) {
        g_autoptr(GArray) pairs = round_of_survey(campaign->table, round, all_pairs);
        g_autofree char *name = g_strdup_printf("round %u of %u", round + 1, count);
        hold_round(campaign, pairs, name);
    }
    /* The suspects get the network to themselves, so their new readings must not raise the bar. */
    link_table_calibrate(campaign->table);
    for (unsigned round = 0; round < ROUNDS_OF_FOLLOW_UP; round++) {
        g_autoptr(GArray) pairs = round_of_follow_up(campaign->table);
        g_autofree char *name =
            g_strdup_printf("follow-up %u of %u", round + 1, ROUNDS_OF_FOLLOW_UP);
        hold_round(campaign, pairs, name);
    }
    console_progress(NULL);
}

static void prepare(void *party)
{
    gauge_nccl_prepare(party);
}

/* Rates compare only if every pair reduces the same size. */
static void prepare_for_nccl(const GPtrArray *parties)
{
    console_progress("gpurun: trying NCCL on each host");
    tasks_for_each(parties, prepare);
    double fits_all = G_MAXDOUBLE;
    for (unsigned i = 0; i < parties->len; i++) {
        const Party *party = parties->pdata[i];
        if (!party->host->is_gone)
            fits_all = MIN(fits_all, party->max_bytes);
    }
    for (unsigned i = 0; i < parties->len; i++)
        ((Party *)parties->pdata[i])->max_bytes = fits_all;
}

static void free_party(void *party)
{
    g_free(((Party *)party)->benchmark);
    g_free(party);
}

/* Between two names of one machine, loopback would set a rate that every real link misses. */
static bool is_listed_already(const Member *member, const GPtrArray *parties, GPtrArray *findings)
{
    for (unsigned i = 0; i < parties->len; i++) {
        const Member *earlier = ((const Party *)parties->pdata[i])->member;
        if (!interfaces_are_the_same(earlier->facts->interfaces, member->facts->interfaces))
            continue;
        Severity severity = member->cluster->members->len == 2 ? SEVERITY_ERROR : SEVERITY_WARNING;
        finding_advise(findings_add(findings, severity, "net.duplicate", member->name,
                                    "is the same machine as %s, and went unmeasured",
                                    earlier->name),
                       "list it once, or correct the address of " FINDING_HOST);
        return true;
    }
    return false;
}

LinkTable *fabric_measure(Cluster *cluster, GPtrArray *findings)
{
    g_autoptr(GPtrArray) parties = g_ptr_array_new_with_free_func(free_party);
    LinkTable *table = link_table_new();
    table->is_nccl = cluster->spec->nccl_pairs;
    table->network = table->is_nccl ? NULL : g_strdup(cluster->subnets);
    for (unsigned i = 0; i < cluster->members->len; i++) {
        Member *member = cluster_member(cluster, i);
        if (!member->address || is_listed_already(member, parties, findings))
            continue;
        Party *party = g_new(Party, 1);
        *party = (Party){member, link_table_host(table, member->name)};
        /* NCCL may well take another network than the one that TCP does. */
        party->host->speed = table->is_nccl ? 0 : member->interface->megabits * 1e6;
        g_ptr_array_add(parties, party);
    }
    if (parties->len < 2)
        return table;
    if (table->is_nccl)
        prepare_for_nccl(parties);
    hold_rounds(&(Campaign){table, parties}, cluster->spec->all_pairs);
    for (unsigned i = 0; i < parties->len; i++)
        findings_move(findings, ((Party *)parties->pdata[i])->member->findings);
    return table;
}
