#include "launcher/plan/lineup.h"

#include "base/text.h"
#include "hostfile/rankset.h"

/* 0 if some host's slots are unknown. */
static unsigned count_slots(const Cluster *cluster)
{
    unsigned total = 0;
    for (unsigned i = 0; i < cluster->members->len; i++) {
        const Member *member = cluster_member(cluster, i);
        unsigned slots = member->facts ? member->facts->slots : member->connection.host->slots;
        if (!slots)
            return 0;
        total += slots;
    }
    return total;
}

static GPtrArray *members_taking_part(const Cluster *cluster, unsigned rank_count)
{
    GPtrArray *members = g_ptr_array_new();
    bool takes_all = !rank_count || cluster->spec->needs_every_host;
    for (unsigned slots = 0;
         members->len < cluster->members->len && (takes_all || slots < rank_count);) {
        Member *member = cluster_member(cluster, members->len);
        g_ptr_array_add(members, member);
        slots += member->facts ? member->facts->slots : 0;
    }
    return members;
}

static bool shows_a_rank(const char *output_ranks, unsigned rank_count)
{
    for (unsigned rank = 0; rank < rank_count; rank++) {
        if (rankset_contains(output_ranks, rank))
            return true;
    }
    return false;
}

Lineup *lineup_make(const Cluster *cluster, GPtrArray *findings, GError **error)
{
    const JobSpec *spec = cluster->spec;
    unsigned slots = count_slots(cluster);
    unsigned rank_count = spec->rank_count ? spec->rank_count : slots;
    if (slots && cluster->hosts->len < spec->hosts->len)
        rank_count = MIN(rank_count, slots);
    if (slots && rank_count > slots) {
        input_error(error,
                    "-np %u is more ranks than the hosts' %u slot%s; a host that is given none "
                    "has one for each GPU, or 1. Give the slots as in -H %s:%u",
                    rank_count, slots, slots == 1 ? "" : "s", cluster_member(cluster, 0)->name,
                    (rank_count - 1) / cluster->members->len + 1);
        return NULL;
    }
    if (spec->output_ranks && rank_count && !shows_a_rank(spec->output_ranks, rank_count)) {
        input_error(error, "--output-ranks %s names no rank of this job; its last is %u",
                    spec->output_ranks, rank_count - 1);
        return NULL;
    }
    Lineup *lineup = g_new(Lineup, 1);
    *lineup = (Lineup){cluster, members_taking_part(cluster, rank_count), rank_count};
    if (cluster_member(cluster, 0)->facts)
        lineup->mode = mode_choose(lineup->members, rank_count == 1, findings);
    return lineup;
}

void lineup_free(Lineup *lineup)
{
    if (!lineup)
        return;
    g_ptr_array_unref(lineup->members);
    g_free(lineup);
}

unsigned lineup_ranks_on(const Lineup *lineup, const Member *member)
{
    unsigned before = 0;
    for (unsigned i = 0; i < member->index; i++) {
        const Member *earlier = lineup->members->pdata[i];
        before += earlier->facts ? earlier->facts->slots : earlier->connection.host->slots;
    }
    return before < lineup->rank_count ? MIN(lineup->rank_count - before, member->facts->slots)
                                       : member->facts->slots;
}
