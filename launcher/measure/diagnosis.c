#include "launcher/measure/diagnosis.h"

#include "hostfile/hostset.h"
#include "launcher/measure/suspects.h"
#include "launcher/view/figures.h"

/* Headers alone take 6% of an Ethernet link. */
#define SHARE_OF_SPEED 0.8
/* Unsteady readings excuse a shortfall, but no more than this. */
#define MAX_CHANCE 0.3
#define GAPS_BY_CHANCE 3

enum {
    /* With one partner, the path between the two could be at fault as well. */
    WITNESSES = 2,
    MAX_SINGLE_PAIRS = 3,
    MAX_LISTED = 6,
};

typedef struct {
    const LinkTable *table;
    Severity severity;
    GPtrArray *findings;
    double unsteadiness;
} Case;

static LinkHost *sender(const Link *link)
{
    return link->ends[SIDE_SENDING];
}

static LinkHost *receiver(const Link *link)
{
    return link->ends[SIDE_RECEIVING];
}

static void add_name(GPtrArray *names, const LinkHost *host)
{
    if (!g_ptr_array_find(names, host->name, NULL))
        g_ptr_array_add(names, host->name);
}

static bool is_isolated(const LinkTable *table, const LinkHost *host, Side side)
{
    return side_is_suspect(table, host, side) &&
           find_witnesses(table, host, side, NULL) >= WITNESSES;
}

static bool is_slow_despite(const LinkTable *table, double rate, double chance)
{
    return link_table_is_slow(table, rate * (1 + MIN(chance, MAX_CHANCE)));
}

/* A fault holds a host to much the same rate with every partner, and bad luck does not. */
static bool is_guilty(const LinkTable *table, const LinkHost *host, Side side)
{
    if (!is_isolated(table, host, side))
        return false;
    g_autoptr(GArray) rates = figures_new();
    for (unsigned i = 0; i < host->links[side]->len; i++) {
        const Link *link = host->links[side]->pdata[i];
        if (!side_is_suspect(table, link->ends[OTHER_SIDE(side)], OTHER_SIDE(side)))
            figures_add(rates, link->rate);
    }
    double best = host->best[side];
    return best == 0 ||
           is_slow_despite(table, best, GAPS_BY_CHANCE * (1 - figures_high_median(rates) / best));
}

static void explain_failure(Finding *finding, const Link *link)
{
    finding_explain_more(finding, "%s to %s: %s", sender(link)->name, receiver(link)->name,
                         link->trouble);
}

static void advise_on_failure(const Case *c, Finding *finding)
{
    finding_advise(finding, "%s",
                   c->table->is_nccl
                       ? "run gpurun bench -x NCCL_DEBUG=INFO on two of these hosts to see why"
                       : "let the hosts reach each other on every TCP port, or on those of "
                         "--port-range, and give them and the switch one MTU");
}

static void blame_cut_off_host(const Case *c, const LinkHost *host, Side side, const char *how)
{
    Finding *finding = findings_add(c->findings, SEVERITY_ERROR, "links.failed", host->name,
                                    "failed at %s, with every partner", how);
    explain_failure(finding, host->links[side]->pdata[0]);
    advise_on_failure(c, finding);
}

static void advise_on_host(const Case *c, const LinkHost *host, Finding *finding)
{
    double speed = link_table_speed(c->table);
    if (host->speed > 0 && host->speed < speed)
        finding_explain_more(finding, "Its interface runs at %s, where %s is usual.",
                             figure_rate(host->speed).text, figure_rate(speed).text);
    finding_advise(finding,
                   "look at " FINDING_HOST "'s cable, switch port, PCIe link and other traffic "
                   "(%s); until then, --exclude " FINDING_HOST,
                   c->table->is_nccl ? "ibstat, nvidia-smi topo -m" : "ethtool -S, tc qdisc");
}

static void judge_host(const Case *c, const LinkHost *host)
{
    const LinkTable *table = c->table;
    bool sends = is_guilty(table, host, SIDE_SENDING);
    bool receives = is_guilty(table, host, SIDE_RECEIVING);
    if (!sends && !receives)
        return;
    const char *how = !receives ? "sending" : !sends ? "receiving" : "sending and receiving";
    const double *best = host->best;
    Side worse = !receives || (sends && best[SIDE_SENDING] <= best[SIDE_RECEIVING])
                     ? SIDE_SENDING
                     : SIDE_RECEIVING;
    if (best[worse] == 0) {
        const char *side = worse == SIDE_SENDING ? "sending" : "receiving";
        blame_cut_off_host(c, host, worse, best[OTHER_SIDE(worse)] == 0 ? how : side);
        return;
    }
    Finding *finding = findings_add(
        c->findings, c->severity, "links.slow-host", host->name,
        "is slow at %s: %s, %s below the usual %s", table->is_nccl ? "allreduce" : how,
        figure_rate(best[worse]).text, figure_shortfall(best[worse], table->usual).text,
        figure_rate(table->usual).text);
    g_autoptr(GPtrArray) witnesses = g_ptr_array_new();
    find_witnesses(table, host, worse, witnesses);
    g_autofree char *names = hostset_fold(witnesses);
    finding_explain(finding, "It was slow with each of %s, which %s others.", names,
                    table->is_nccl          ? "are fast with"
                    : worse == SIDE_SENDING ? "receive fast from"
                                            : "send fast to");
    if (!table->is_nccl && (!sends || !receives))
        finding_explain_more(finding, "The other way, it reaches %s.",
                             figure_rate(best[OTHER_SIDE(worse)]).text);
    advise_on_host(c, host, finding);
}

/* There are many paths, so some are slow once or twice by chance. */
static bool may_be_chance(const Case *c, const Link *link)
{
    return link->rate > 0 && path_is_suspect(c->table, link) &&
           (link->readings == 1 || !is_slow_despite(c->table, link->rate, c->unsteadiness));
}

static bool is_unexplained(const Case *c, const Link *link)
{
    return link && link_table_is_slow(c->table, link->rate) && !may_be_chance(c, link) &&
           !is_isolated(c->table, sender(link), SIDE_SENDING) &&
           !is_isolated(c->table, receiver(link), SIDE_RECEIVING) && !sender(link)->is_gone &&
           !receiver(link)->is_gone;
}

static const Link *way_back(const Link *link)
{
    return link_between(receiver(link), sender(link));
}

/* Each pair once, by its slower direction. */
static bool stands_for_pair(const Case *c, const Link *link)
{
    const Link *back = way_back(link);
    return is_unexplained(c, link) &&
           (!is_unexplained(c, back) || link->rate < back->rate ||
            (link->rate == back->rate && sender(link)->index < receiver(link)->index));
}

/* The finding's text is a sentence, which names the hosts itself. */
static void blame_both(Finding *finding, const Link *link)
{
    finding->is_sentence = true;
    bool is_in_order = sender(link)->index < receiver(link)->index;
    finding_add_host(finding, (is_in_order ? sender(link) : receiver(link))->name);
    finding_add_host(finding, (is_in_order ? receiver(link) : sender(link))->name);
}

static char *describe_path(const Case *c, const Link *link)
{
    return g_strdup_printf(is_unexplained(c, way_back(link)) ? "between %s and %s"
                                                             : "from %s to %s",
                           sender(link)->name, receiver(link)->name);
}

static char *describe_slowness(const Case *c, const Link *link)
{
    g_autofree char *path = describe_path(c, link);
    return g_strdup_printf(
        "traffic %s is slow: %s, %s below the usual %s", path, figure_rate(link->rate).text,
        figure_shortfall(link->rate, c->table->usual).text, figure_rate(c->table->usual).text);
}

static void blame_pair(const Case *c, const Link *link)
{
    g_autofree char *slowness = describe_slowness(c, link);
    Finding *finding;
    if (path_is_suspect(c->table, link)) {
        finding = findings_add(c->findings, c->severity, "links.slow-pair", NULL, "%s", slowness);
        finding_explain(finding, "Each is fast with others, so the fault is on the path.");
        finding_advise(finding, "look at the switches and routes between the two, and at each "
                                "member of a bond or trunk on the way");
    } else {
        finding = findings_add(c->findings, c->severity, "links.ambiguous", NULL, "%s", slowness);
        finding_explain(finding,
                        "The two cannot be told apart: %s may be slow to send, %s slow to "
                        "receive, or the fault may lie between them.",
                        sender(link)->name, receiver(link)->name);
        finding_advise(finding, "measure again with more hosts that are known to be fast");
    }
    blame_both(finding, link);
}

static bool has_end(const Link *link, const LinkHost *host)
{
    return sender(link) == host || receiver(link) == host;
}

/* NULL unless there are several pairs, and one host is in them all. */
static const LinkHost *find_hub(const GPtrArray *pairs)
{
    for (Side side = 0; side < SIDE_COUNT && pairs->len > 1; side++) {
        const LinkHost *host = ((const Link *)pairs->pdata[0])->ends[side];
        unsigned count = 0;
        while (count < pairs->len && has_end(pairs->pdata[count], host))
            count++;
        if (count == pairs->len)
            return host;
    }
    return NULL;
}

static void list_pairs(const Case *c, Finding *finding, const GPtrArray *pairs)
{
    for (unsigned i = 0; i < MIN(pairs->len, MAX_LISTED); i++) {
        const Link *link = pairs->pdata[i];
        g_autofree char *path = describe_path(c, link);
        if (link->rate == 0)
            explain_failure(finding, link);
        else
            finding_explain_more(finding, "%s %s", figure_rate(link->rate).text, path);
    }
    if (pairs->len > MAX_LISTED)
        finding_explain_more(finding, "and %u more", pairs->len - MAX_LISTED);
}

static void blame_failed_pairs(const Case *c, const GPtrArray *pairs)
{
    if (pairs->len == 0)
        return;
    Finding *finding =
        findings_add(c->findings, SEVERITY_ERROR, "links.failed", NULL, "%u %s of hosts failed",
                     pairs->len, pairs->len == 1 ? "pair" : "pairs");
    const LinkHost *hub = find_hub(pairs);
    finding->is_sentence = true;
    if (hub)
        finding_add_host(finding, hub->name);
    for (unsigned i = 0; !hub && i < pairs->len; i++)
        blame_both(finding, pairs->pdata[i]);
    list_pairs(c, finding, pairs);
    advise_on_failure(c, finding);
}

/* The hosts that fast links lead to from this one, other than those that were seen before. */
static char *find_island(const LinkTable *table, LinkHost *start, bool *seen)
{
    g_autoptr(GPtrArray) island = g_ptr_array_new(), names = g_ptr_array_new();
    g_ptr_array_add(island, start);
    seen[start->index] = true;
    for (unsigned next = 0; next < island->len; next++) {
        const LinkHost *host = island->pdata[next];
        g_ptr_array_add(names, host->name);
        for (unsigned i = 0; i < host->links[SIDE_SENDING]->len; i++) {
            const Link *link = host->links[SIDE_SENDING]->pdata[i], *back = way_back(link);
            if (seen[receiver(link)->index] || !back ||
                link_table_is_slow(table, MIN(link->rate, back->rate)))
                continue;
            seen[receiver(link)->index] = true;
            g_ptr_array_add(island, receiver(link));
        }
    }
    return names->len > 1 ? hostset_fold(names) : NULL;
}

static void blame_fabric(const Case *c, const GPtrArray *pairs)
{
    const LinkTable *table = c->table;
    Finding *finding = findings_add(c->findings, c->severity, "links.slow-fabric", NULL,
                                    "many pairs are below the usual %s, and no host explains it",
                                    figure_rate(table->usual).text);
    g_autofree bool *seen = g_new0(bool, table->hosts->len);
    g_autoptr(GString) islands = g_string_new(NULL);
    unsigned count = 0;
    for (unsigned i = 0; i < table->hosts->len; i++) {
        g_autofree char *island = seen[i] ? NULL : find_island(table, table->hosts->pdata[i], seen);
        if (island)
            g_string_append_printf(islands, "%swithin %s", count++ ? "; " : "", island);
    }
    if (count > 1)
        finding_explain(finding, "Traffic is fast %s.", islands->str);
    list_pairs(c, finding, pairs);
    finding_advise(finding, "look for an uplink that these pairs share; they were measured at the "
                            "same time, so it may be faulty or just oversubscribed");
}

static void blame_slow_pairs(const Case *c, const GPtrArray *pairs)
{
    const LinkHost *hub = find_hub(pairs);
    if (hub) {
        Finding *finding =
            findings_add(c->findings, c->severity, "links.slow-host", hub->name,
                         "is below the usual %s with some partners, and in every slow pair",
                         figure_rate(c->table->usual).text);
        list_pairs(c, finding, pairs);
        advise_on_host(c, hub, finding);
    } else if (pairs->len > MAX_SINGLE_PAIRS) {
        blame_fabric(c, pairs);
    } else {
        for (unsigned i = 0; i < pairs->len; i++)
            blame_pair(c, pairs->pdata[i]);
    }
}

static void judge_pairs(const Case *c)
{
    g_autoptr(GPtrArray) failed = g_ptr_array_new(), slow = g_ptr_array_new();
    for (unsigned i = 0; i < c->table->links->len; i++) {
        Link *link = c->table->links->pdata[i];
        if (stands_for_pair(c, link))
            g_ptr_array_add(link->rate == 0 ? failed : slow, link);
    }
    blame_failed_pairs(c, failed);
    blame_slow_pairs(c, slow);
}

/* The best reading counts, but a failure must not vanish behind it. */
static void warn_of_passing_failures(const Case *c)
{
    Finding *finding = NULL;
    for (unsigned i = 0, count = 0; i < c->table->links->len && count < MAX_LISTED; i++) {
        const Link *link = c->table->links->pdata[i];
        if (!link->trouble || link->rate == 0)
            continue;
        if (count++ == 0)
            finding = findings_add(c->findings, c->severity, "links.flaky", NULL,
                                   "some measurements failed, and worked on another try");
        explain_failure(finding, link);
        finding_advise(finding,
                       "measure again with --all-pairs, to see if one host is always in it");
    }
}

/* The majority sets the usual rate, so it would hide a fault that most hosts have. */
static void note_faster_hosts(const Case *c)
{
    const LinkTable *table = c->table;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    double fastest = 0;
    for (unsigned i = 0; i < table->links->len; i++) {
        const Link *link = table->links->pdata[i];
        if (link->worst_rate * (1 - table->tolerance) <= table->usual)
            continue;
        add_name(names, sender(link));
        add_name(names, receiver(link));
        fastest = MAX(fastest, link->rate);
    }
    if (names->len == 0)
        return;
    g_autofree char *hosts = hostset_fold(names);
    Finding *finding = findings_add(c->findings, SEVERITY_NOTE, "links.uneven", NULL,
                                    "%s reach up to %s, where most hosts reach %s", hosts,
                                    figure_rate(fastest).text, figure_rate(table->usual).text);
    finding_explain(finding, "If all have the same hardware, most of them are slow.");
}

/* Readings cannot tell two hosts apart, but the speeds of their interfaces may. */
static bool blame_slower_interface(const Case *c)
{
    const LinkTable *table = c->table;
    for (unsigned i = 0; table->hosts->len == 2 && i < 2; i++) {
        const LinkHost *host = table->hosts->pdata[i];
        if (host->speed >= link_table_speed(table) || table->usual > host->speed ||
            table->usual <= SHARE_OF_SPEED * host->speed)
            continue;
        advise_on_host(c, host,
                       findings_add(c->findings, c->severity, "links.slow-host", host->name,
                                    "has an interface that holds the pair to %s",
                                    figure_rate(table->usual).text));
        return true;
    }
    return false;
}

static void judge_speed(const Case *c, bool is_even)
{
    const LinkTable *table = c->table;
    double speed = link_table_speed(table);
    if (table->usual == 0 || table->usual >= SHARE_OF_SPEED * speed)
        return;
    Finding *finding = findings_add(c->findings, c->severity, "links.below-speed", NULL,
                                    "%s below the link speed: %s of %s",
                                    is_even ? "the cluster is evenly" : "most hosts are",
                                    figure_rate(table->usual).text, figure_rate(speed).text);
    if (table->hosts->len == 2)
        finding_explain(finding, "Two hosts cannot be told apart: either may be the slow one. A "
                                 "third would show which.");
    finding_advise(finding, "look at what the hosts share: the switch and its uplinks, a rate "
                            "limit, other traffic, the MTU, and cores too busy for TCP");
}

bool diagnose_links(const LinkTable *table, Severity severity, GPtrArray *findings)
{
    Case c = {table, severity, findings, link_table_unsteadiness(table)};
    unsigned before = findings->len;
    for (unsigned i = 0; i < table->hosts->len; i++)
        judge_host(&c, table->hosts->pdata[i]);
    judge_pairs(&c);
    warn_of_passing_failures(&c);
    note_faster_hosts(&c);
    if (blame_slower_interface(&c))
        return false;
    bool is_even = findings->len == before;
    judge_speed(&c, is_even);
    return is_even;
}
