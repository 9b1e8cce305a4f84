#include "launcher/view/link_table.h"

#include "hostfile/host.h"
#include "launcher/view/median.h"

/* Where healthy hosts differ, a slow one must be this many times their usual difference away. */
#define SCATTERS_TO_BE_SLOW 8
#define SPREADS_BY_CHANCE 2

static void free_host(void *data)
{
    LinkHost *host = data;
    for (Side side = 0; side < SIDE_COUNT; side++)
        g_ptr_array_unref(host->links[side]);
    g_hash_table_unref(host->link_to);
    g_free(host->name);
    g_free(host);
}

static void free_link(void *data)
{
    g_free(((Link *)data)->trouble);
    g_free(data);
}

LinkTable *link_table_new(void)
{
    LinkTable *table = g_new(LinkTable, 1);
    *table = (LinkTable){g_ptr_array_new_with_free_func(free_host),
                         g_ptr_array_new_with_free_func(free_link), host_table_new(NULL)};
    return table;
}

void link_table_free(LinkTable *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->by_name);
    g_ptr_array_unref(table->links);
    g_ptr_array_unref(table->hosts);
    g_free(table->network);
    g_free(table);
}

LinkHost *link_table_host(LinkTable *table, const char *name)
{
    LinkHost *host = g_hash_table_lookup(table->by_name, name);
    if (host)
        return host;
    host = g_new(LinkHost, 1);
    *host = (LinkHost){g_strdup(name), table->hosts->len,
                       .links = {g_ptr_array_new(), g_ptr_array_new()},
                       .link_to = g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(table->hosts, host);
    g_hash_table_insert(table->by_name, host->name, host);
    return host;
}

Link *link_between(const LinkHost *from, const LinkHost *to)
{
    return g_hash_table_lookup(from->link_to, to);
}

bool link_host_was_measured(const LinkHost *host)
{
    return host->links[SIDE_SENDING]->len + host->links[SIDE_RECEIVING]->len > 0;
}

unsigned link_table_count_measured(const LinkTable *table)
{
    unsigned count = 0;
    for (unsigned i = 0; i < table->hosts->len; i++)
        count += link_host_was_measured(table->hosts->pdata[i]);
    return count;
}

Link *link_table_record(LinkTable *table, LinkHost *from, LinkHost *to, double rate,
                        double round_trip)
{
    Link *link = link_between(from, to);
    if (!link) {
        link = g_new(Link, 1);
        *link = (Link){{from, to}, .worst_rate = rate};
        g_ptr_array_add(table->links, link);
        g_hash_table_insert(from->link_to, to, link);
        for (Side side = 0; side < SIDE_COUNT; side++)
            g_ptr_array_add(link->ends[side]->links[side], link);
    }
    link->samples++;
    link->rate = MAX(link->rate, rate);
    link->worst_rate = MIN(link->worst_rate, rate);
    if (round_trip > 0 && (link->round_trip == 0 || round_trip < link->round_trip))
        link->round_trip = round_trip;
    for (Side side = 0; side < SIDE_COUNT; side++)
        link->ends[side]->best[side] = MAX(link->ends[side]->best[side], rate);
    return link;
}

double link_table_unsteadiness(const LinkTable *table)
{
    g_autoptr(GArray) spreads = samples_new();
    for (unsigned i = 0; i < table->links->len; i++) {
        const Link *link = table->links->pdata[i];
        if (link->samples > 1 && link->worst_rate > 0)
            samples_add(spreads, 1 - link->worst_rate / link->rate);
    }
    return SPREADS_BY_CHANCE * samples_low_median(spreads);
}

/* A slow host drags down every link that it is part of, but not its partners' best rates. */
void link_table_calibrate(LinkTable *table)
{
    g_autoptr(GArray) bests = samples_new(), differences = samples_new();
    for (unsigned i = 0; i < table->hosts->len; i++) {
        const LinkHost *host = table->hosts->pdata[i];
        for (Side side = 0; side < SIDE_COUNT; side++) {
            if (host->best[side] > 0)
                samples_add(bests, host->best[side]);
        }
    }
    table->usual = samples_high_median(bests);
    for (unsigned i = 0; i < bests->len; i++)
        samples_add(differences, ABS(g_array_index(bests, double, i) / table->usual - 1));
    double scatter = SCATTERS_TO_BE_SLOW * samples_low_median(differences);
    /* Two hosts have no others to differ from, but their samples are repeated. */
    double spread = link_table_unsteadiness(table);
    table->tolerance = CLAMP(MAX(scatter, spread), LINK_TOLERANCE, LINK_MAX_TOLERANCE);
}

bool link_table_is_slow(const LinkTable *table, double rate)
{
    return rate == 0 || rate < table->usual * (1 - table->tolerance);
}

double link_table_speed(const LinkTable *table)
{
    g_autoptr(GArray) speeds = samples_new();
    for (unsigned i = 0; i < table->hosts->len; i++) {
        const LinkHost *host = table->hosts->pdata[i];
        if (host->speed > 0)
            samples_add(speeds, host->speed);
    }
    return samples_high_median(speeds);
}

double links_round_trip(const GPtrArray *links)
{
    g_autoptr(GArray) times = samples_new();
    for (unsigned i = 0; i < links->len; i++) {
        const Link *link = links->pdata[i];
        if (link->round_trip > 0)
            samples_add(times, link->round_trip);
    }
    return samples_high_median(times);
}
