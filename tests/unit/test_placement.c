#include "hostfile/placement.h"
#include "tests/unit/harness.h"

/* Each rank as "host:local_rank/local_size,cross_rank/cross_size". */
static const char *place(const unsigned *slots, unsigned host_count, unsigned rank_count)
{
    g_autoptr(GArray) placements = placement_fill(slots, host_count, rank_count);
    GString *text = g_string_new(NULL);
    for (unsigned rank = 0; rank < placements->len; rank++) {
        Placement placement = g_array_index(placements, Placement, rank);
        g_string_append_printf(text, "%s%u:%u/%u,%u/%u", rank ? " " : "", placement.host,
                               placement.local_rank, placement.local_size, placement.cross_rank,
                               placement.cross_size);
    }
    return test_keep(g_string_free(text, FALSE));
}

static void uneven_slots(void)
{
    ASSERT_TEXT(place((unsigned[]){1, 3, 2}, 3, 6),
                "0:0/1,0/3 1:0/3,1/3 1:1/3,0/2 1:2/3,0/1 2:0/2,2/3 2:1/2,1/2");
}

static void sizes_count_ranks_not_slots(void)
{
    ASSERT_TEXT(place((unsigned[]){2, 8, 8}, 3, 3), "0:0/2,0/2 0:1/2,0/1 1:0/1,1/2");
    ASSERT_TEXT(place((unsigned[]){0, 4}, 2, 1), "1:0/1,0/1");
    ASSERT_TEXT(place((unsigned[]){4}, 1, 0), "");
}

TESTS(TEST(uneven_slots), TEST(sizes_count_ranks_not_slots));
