/* The job's network, once it is chosen. */
#include "base/argv.h"
#include "base/match.h"
#include "launcher/checks/devices.h"
#include "launcher/checks/judges.h"
#include "launcher/checks/nccl_filter.h"

#include <math.h>
#include <string.h>

/* One packet in ten thousand is enough to hold TCP back on a fast link. */
#define MAX_ERROR_SHARE 1e-4
#define MIN_ERRORS 100
#define MAX_SKEW_SECONDS 2.0

static char *interface_word(const Member *member)
{
    return argv_to_shell((char *[]){(char *)member->interface->name, NULL});
}

static char *mtu_of(const Member *member, const void *context)
{
    (void)context;
    return member->interface && member->interface->mtu
               ? g_strdup_printf("%u", member->interface->mtu)
               : NULL;
}

void judge_mtu(const Inquiry *inquiry)
{
    g_autoptr(GPtrArray) oddities = inquiry_compare(inquiry, mtu_of, NULL, TIE_TO_GREATEST);
    for (unsigned i = 0; i < oddities->len; i++) {
        const Oddity *odd = oddities->pdata[i];
        g_autofree char *name = interface_word(odd->member);
        Finding *finding =
            blame(inquiry, SEVERITY_WARNING, odd->member, "has an MTU of %s on %s, where %s %s",
                  odd->own, odd->member->interface->name, odd->others_have, odd->usual);
        finding_explain(finding, "TCP takes the smaller of the two, and RoCE may fail.");
        finding_advise(finding, "on " FINDING_HOST ": sudo ip link set %s mtu %s", name,
                       odd->usual);
    }
}

/* Whether every trial into the host, or every one out of it, failed. */
static bool fails_one_way(const GArray *trials, unsigned host)
{
    bool passed_in = false, passed_out = false;
    for (unsigned i = 0; i < trials->len; i++) {
        const PacketTrial *trial = &g_array_index(trials, PacketTrial, i);
        passed_in |= trial->passed && trial->to == host;
        passed_out |= trial->passed && trial->from == host;
    }
    return !passed_in || !passed_out;
}

static void blame_packets(const Inquiry *inquiry, const Member *member)
{
    Finding *finding = blame(inquiry, SEVERITY_ERROR, member,
                             "is on a path that carries small packets but drops full-size ones");
    finding_explain(finding, "The job would connect, and then hang at its first large message.");
    finding_advise(finding,
                   "raise the MTU of the switch port, VLAN or tunnel of " FINDING_HOST
                   " to %u, or lower that of the hosts",
                   member->interface->mtu);
}

void judge_packets(const Inquiry *inquiry)
{
    const Cluster *cluster = inquiry->lineup->cluster;
    const GArray *trials = cluster->packet_trials;
    g_autofree bool *is_guilty = g_new0(bool, cluster->members->len);
    for (unsigned i = 0; i < trials->len; i++) {
        const PacketTrial *trial = &g_array_index(trials, PacketTrial, i);
        if (trial->passed)
            continue;
        bool from = fails_one_way(trials, trial->from), to = fails_one_way(trials, trial->to);
        is_guilty[trial->from] |= from || !to;
        is_guilty[trial->to] |= to || !from;
    }
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        if (is_guilty[member->index])
            blame_packets(inquiry, member);
    }
}

static char *speed_of(const Member *member, const void *context)
{
    (void)context;
    return member->interface && member->interface->megabits
               ? g_strdup_printf("%u", member->interface->megabits)
               : NULL;
}

void judge_link_speed(const Inquiry *inquiry)
{
    g_autoptr(GPtrArray) oddities = inquiry_compare(inquiry, speed_of, NULL, TIE_TO_GREATEST);
    for (unsigned i = 0; i < oddities->len; i++) {
        const Oddity *odd = oddities->pdata[i];
        if (!oddity_is_lower(odd))
            continue;
        g_autofree char *name = interface_word(odd->member);
        Finding *finding = blame(inquiry, SEVERITY_WARNING, odd->member,
                                 "has a link of %g Gb/s on %s, where %s %g Gb/s",
                                 leading_number(odd->own) / 1000, odd->member->interface->name,
                                 odd->others_have, leading_number(odd->usual) / 1000);
        finding_explain(finding, "An allreduce goes at the speed of its slowest link.");
        finding_advise(finding,
                       "look at the cable and the switch port of " FINDING_HOST
                       "; `ethtool %s` shows what was agreed",
                       name);
    }
    /* Virtual machines seldom know their speed, which a launch need not say each time. */
    for (unsigned i = 0; inquiry->is_thorough && i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        if (inquiry->members->len > 1 && member->interface && !member->interface->megabits &&
            !member->interface->is_loopback)
            finding_advise(blame(inquiry, SEVERITY_UNKNOWN, member, "does not report a link speed"),
                           "gpurun links measures it");
    }
}

static bool have_other_gpus(const Host *a, const Host *b)
{
    return g_strcmp0(a->gpus, b->gpus) != 0 || g_strcmp0(a->container, b->container) != 0;
}

void judge_duplicate(const Inquiry *inquiry, const Member *member)
{
    for (unsigned i = 0; inquiry->members->pdata[i] != member; i++) {
        const Member *earlier = inquiry->members->pdata[i];
        if (!interfaces_are_the_same(earlier->facts->interfaces, member->facts->interfaces) ||
            have_other_gpus(earlier->connection.host, member->connection.host))
            continue;
        Finding *finding = blame(inquiry, has_gpus(member) ? SEVERITY_ERROR : SEVERITY_WARNING,
                                 member, "is the same machine as %s", earlier->name);
        finding_explain(finding, "Its ranks would count from 0 twice, and take the same GPUs.");
        finding_advise(finding, "list it once, or correct the address of " FINDING_HOST);
        return;
    }
}

void judge_nccl_interface(const Inquiry *inquiry, const Member *member)
{
    const char *filter = member_variable(member, "NCCL_SOCKET_IFNAME");
    if (!filter || strlen(filter) < 2)
        return;
    bool spans_machines =
        inquiry->members->len > 1 && member->interface && !member->interface->is_loopback;
    const GArray *interfaces = member->facts->interfaces;
    for (unsigned i = 0; i < interfaces->len; i++) {
        const Interface *interface = &g_array_index(interfaces, Interface, i);
        if (interface->is_up && (!interface->is_loopback || !spans_machines) &&
            nccl_filter_passes(filter, interface->name, 0))
            return;
    }
    Finding *finding =
        blame(inquiry, SEVERITY_ERROR, member, "has no interface that matches NCCL_SOCKET_IFNAME%s",
              spans_machines ? " and leads to other hosts" : " and is up");
    if (member->interfaces)
        finding_explain(finding, FINDING_HOST " is on the job's network through %s.",
                        member->interfaces);
    finding_advise(finding, "unset NCCL_SOCKET_IFNAME, and gpurun will set it for each host");
}

void judge_port_range(const Inquiry *inquiry)
{
    if (!inquiry->spec->port_range.first || inquiry->members->len < 2)
        return;
    Finding *finding = findings_add(inquiry->findings, SEVERITY_NOTE, inquiry->id, NULL,
                                    "NCCL and Gloo listen outside --port-range");
    finding_advise(finding, "if the job uses either and hangs, also open the ports of "
                            "`sysctl net.ipv4.ip_local_port_range` between the hosts");
}

/* Both directions together; negative if it is not known. */
static double counter(const Member *member, const char *interface, const char *name)
{
    Readings *readings = member->health->inside;
    const char *in =
        readings_text(readings, "read=/sys/class/net/%s/statistics/rx_%s", interface, name);
    const char *out =
        readings_text(readings, "read=/sys/class/net/%s/statistics/tx_%s", interface, name);
    return leading_number(in) + leading_number(out);
}

void judge_error_counters(const Inquiry *inquiry, const Member *member)
{
    if (!member->interface || member->interface->is_loopback)
        return;
    const char *interface = member->interface->name;
    double errors = counter(member, interface, "errors");
    double packets = counter(member, interface, "packets");
    if (errors < 0)
        blame_unanswered(inquiry, member, "how many packets had errors", LOOK_COUNTERS);
    if (errors < MIN_ERRORS || errors < packets * MAX_ERROR_SHARE)
        return;
    g_autofree char *name = interface_word(member);
    Finding *finding =
        blame(inquiry, SEVERITY_WARNING, member,
              "has counted %.0f errors beside %.0f good packets on %s", errors, packets, interface);
    finding_advise(finding,
                   "if `ip -s link show %s` on " FINDING_HOST
                   " shows them still rising, change the cable or the transceiver",
                   name);
}

typedef struct {
    const Member *member;
    double offset, doubt; /* from our own clock, in seconds */
} Clock;

static int by_offset(const void *left, const void *right)
{
    const Clock *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static GArray *read_clocks(const Inquiry *inquiry)
{
    GArray *clocks = g_array_new(FALSE, FALSE, sizeof(Clock));
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        const Health *health = member->health;
        double time = leading_number(health->answers[LOOK_CLOCK].output);
        double doubt = (health->clock_answered - health->clock_asked) / 2;
        if (time >= 0)
            g_array_append_vals(clocks, &(Clock){member, time - health->clock_asked - doubt, doubt},
                                1);
        else if (health->answers[LOOK_CLOCK].output)
            blame_unanswered(inquiry, member, "the time", LOOK_CLOCK);
    }
    g_array_sort(clocks, by_offset);
    return clocks;
}

void judge_clocks(const Inquiry *inquiry)
{
    g_autoptr(GArray) clocks = read_clocks(inquiry);
    if (clocks->len < 2)
        return;
    /* Of two middle ones, that which is nearer to our own. */
    const Clock *lower = &g_array_index(clocks, Clock, (clocks->len - 1) / 2);
    const Clock *upper = &g_array_index(clocks, Clock, clocks->len / 2);
    const Clock *middle = fabs(lower->offset) <= fabs(upper->offset) ? lower : upper;
    for (unsigned i = 0; i < clocks->len; i++) {
        const Clock *clock = &g_array_index(clocks, Clock, i);
        double skew = clock->offset - middle->offset;
        if (fabs(skew) <= MAX_SKEW_SECONDS + clock->doubt + middle->doubt)
            continue;
        Finding *finding = blame(inquiry, SEVERITY_WARNING, clock->member,
                                 "has a clock that is %.0f s %s the rest", fabs(skew),
                                 skew > 0 ? "ahead of" : "behind");
        finding_explain(finding, "Logs, timelines and the times of shared files will mislead.");
        finding_advise(finding, "on " FINDING_HOST ": sudo timedatectl set-ntp true");
    }
}
