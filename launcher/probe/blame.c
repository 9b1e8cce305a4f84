#include "launcher/probe/blame.h"

#include "hostfile/hostset.h"

#define OPEN_THE_FIREWALL \
    "let the hosts reach each other on every TCP port; on " FINDING_HOST ", for example:\n" \
    "sudo iptables -I INPUT -s %s -j ACCEPT\n" \
    "or open a range of ports, and give it as --port-range; NCCL and Gloo need more than that"

typedef struct {
    const GArray *probes;
    const NetworkHost *hosts;
    const char *subnets;
    Severity severity;
    GPtrArray *findings;
    bool *explained; /* by probe */
} Inquiry;

static const char *symptom(const Probe *probe)
{
    return probe->failure > 0 ? g_strerror(probe->failure) : "no answer";
}

/* If all of a host's probes in one direction failed, returns one of them and adds the peers. */
static const Probe *take_if_all_failed(const Inquiry *inquiry, unsigned host, bool inbound,
                                       GPtrArray *peers)
{
    const Probe *telling = NULL;
    for (unsigned i = 0; i < inquiry->probes->len; i++) {
        const Probe *probe = &g_array_index(inquiry->probes, Probe, i);
        if ((inbound ? probe->to : probe->from) != host)
            continue;
        if (probe->passed)
            return NULL;
        if (!inquiry->explained[i] && (!telling || probe->ssh_passes))
            telling = probe;
    }
    for (unsigned i = 0; telling && i < inquiry->probes->len; i++) {
        const Probe *probe = &g_array_index(inquiry->probes, Probe, i);
        if ((inbound ? probe->to : probe->from) == host) {
            inquiry->explained[i] = true;
            g_ptr_array_add(peers, (char *)inquiry->hosts[inbound ? probe->from : probe->to].name);
        }
    }
    return telling;
}

static void blame_inbound(const Inquiry *inquiry, unsigned host)
{
    g_autoptr(GPtrArray) peers = g_ptr_array_new();
    const Probe *probe = take_if_all_failed(inquiry, host, true, peers);
    if (!probe)
        return;
    const char *name = inquiry->hosts[host].name;
    if (probe->ssh_passes) {
        Finding *finding =
            findings_add(inquiry->findings, inquiry->severity, "net.firewall", name,
                         "has a firewall that lets only SSH through on %s", inquiry->subnets);
        finding_explain(finding,
                        "Other hosts reach its SSH port, but not the ports that MPI and NCCL "
                        "listen on (%s).",
                        symptom(probe));
        finding_advise(finding, OPEN_THE_FIREWALL, inquiry->subnets);
        return;
    }
    Finding *finding = findings_add(inquiry->findings, inquiry->severity, "net.reach", name,
                                    "cannot be reached from the other hosts on %s (%s)",
                                    inquiry->subnets, symptom(probe));
    finding_advise(finding, "look at the cable, VLAN, routes and firewall of " FINDING_HOST
                            "; --network-interface chooses another network");
}

static void blame_outbound(const Inquiry *inquiry, unsigned host)
{
    g_autoptr(GPtrArray) peers = g_ptr_array_new();
    const Probe *probe = take_if_all_failed(inquiry, host, false, peers);
    if (!probe)
        return;
    g_autofree char *others = hostset_fold(peers);
    Finding *finding =
        findings_add(inquiry->findings, inquiry->severity, "net.reach", inquiry->hosts[host].name,
                     "can be reached on %s, but cannot connect to other hosts (%s)",
                     inquiry->subnets, symptom(probe));
    finding_explain(finding, "It tried %s.", others);
    finding_advise(finding, "on " FINDING_HOST
                            ", look at the routes and at the firewall's rules for outgoing "
                            "connections");
}

static void blame_pair(const Inquiry *inquiry, const Probe *probe)
{
    const char *from = inquiry->hosts[probe->from].name, *to = inquiry->hosts[probe->to].name;
    Finding *finding = findings_add(inquiry->findings, inquiry->severity, "net.reach", to,
                                    "%s cannot connect to %s on %s (%s)", from, to,
                                    inquiry->subnets, symptom(probe));
    finding->is_sentence = true;
    finding_add_host(finding, from);
    finding_advise(finding,
                   "both work with other hosts, so look for a firewall rule or a route that "
                   "names one of them");
}

void blame_hosts(const GArray *probes, const Candidate *candidate, const NetworkHost *hosts,
                 Severity severity, GPtrArray *findings)
{
    g_autofree char *subnets = candidate_subnets(candidate);
    g_autofree bool *explained = g_new0(bool, probes->len);
    Inquiry inquiry = {probes, hosts, subnets, severity, findings, explained};
    unsigned host_count = candidate->interfaces->len;
    g_autofree bool *is_cut_off = g_new0(bool, host_count);
    /* Firewalls mostly guard the way in, so that direction is looked at first. */
    for (unsigned host = 0; host < host_count; host++) {
        unsigned before = findings->len;
        blame_inbound(&inquiry, host);
        is_cut_off[host] = findings->len > before;
    }
    for (unsigned i = 0; i < probes->len; i++)
        explained[i] = explained[i] || is_cut_off[g_array_index(probes, Probe, i).from];
    for (unsigned host = 0; host < host_count; host++)
        blame_outbound(&inquiry, host);
    for (unsigned i = 0; i < probes->len; i++) {
        if (!explained[i] && !g_array_index(probes, Probe, i).passed)
            blame_pair(&inquiry, &g_array_index(probes, Probe, i));
    }
}
