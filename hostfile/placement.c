#include "hostfile/placement.h"

GArray *placement_from_hosts(const unsigned *host_of_rank, unsigned rank_count, unsigned host_count)
{
    g_autofree unsigned *ranks_on_host = g_new0(unsigned, host_count);
    g_autofree unsigned *hosts_with_local_rank = g_new0(unsigned, rank_count);
    GArray *placements = g_array_sized_new(FALSE, FALSE, sizeof(Placement), rank_count);
    for (unsigned rank = 0; rank < rank_count; rank++) {
        Placement placement = {.host = host_of_rank[rank],
                               .local_rank = ranks_on_host[host_of_rank[rank]]++};
        placement.cross_rank = hosts_with_local_rank[placement.local_rank]++;
        g_array_append_val(placements, placement);
    }
    for (unsigned rank = 0; rank < rank_count; rank++) {
        Placement *placement = &g_array_index(placements, Placement, rank);
        placement->local_size = ranks_on_host[placement->host];
        placement->cross_size = hosts_with_local_rank[placement->local_rank];
    }
    return placements;
}

GArray *placement_fill(const unsigned *slots, unsigned host_count, unsigned rank_count)
{
    g_autofree unsigned *host_of_rank = g_new0(unsigned, rank_count);
    unsigned rank = 0;
    for (unsigned host = 0; host < host_count; host++) {
        for (unsigned slot = 0; slot < slots[host] && rank < rank_count; slot++)
            host_of_rank[rank++] = host;
    }
    return placement_from_hosts(host_of_rank, rank, host_count);
}
