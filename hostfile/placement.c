#include "hostfile/placement.h"

GArray *placement_fill(const unsigned *slots, unsigned host_count, unsigned rank_count)
{
    GArray *seats = g_array_sized_new(FALSE, FALSE, sizeof(Seat), rank_count);
    g_autofree unsigned *hosts_with_local_rank = g_new0(unsigned, rank_count);
    for (unsigned host = 0; host < host_count; host++) {
        unsigned local_size = MIN(slots[host], rank_count - seats->len);
        for (unsigned local_rank = 0; local_rank < local_size; local_rank++) {
            Seat seat = {host, local_rank, local_size, hosts_with_local_rank[local_rank]++};
            g_array_append_val(seats, seat);
        }
    }
    for (unsigned rank = 0; rank < seats->len; rank++) {
        Seat *seat = &g_array_index(seats, Seat, rank);
        seat->cross_size = hosts_with_local_rank[seat->local_rank];
    }
    return seats;
}
