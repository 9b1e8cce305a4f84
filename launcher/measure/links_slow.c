#include "launcher/measure/links_slow.h"

bool side_is_slow(const LinkTable *table, const LinkHost *host, Side side)
{
    return link_table_is_slow(table, host->best[side]);
}

bool path_is_slow(const LinkTable *table, const Link *link)
{
    return link_table_is_slow(table, link->rate) &&
           !side_is_slow(table, link->ends[SIDE_SENDING], SIDE_SENDING) &&
           !side_is_slow(table, link->ends[SIDE_RECEIVING], SIDE_RECEIVING);
}

unsigned find_fast_partners(const LinkTable *table, const LinkHost *host, Side side,
                            GPtrArray *names)
{
    unsigned count = 0;
    for (unsigned i = 0; i < host->links[side]->len; i++) {
        const LinkHost *partner = ((Link *)host->links[side]->pdata[i])->ends[OTHER_SIDE(side)];
        if (side_is_slow(table, partner, OTHER_SIDE(side)))
            continue;
        count++;
        if (names)
            g_ptr_array_add(names, partner->name);
    }
    return count;
}
