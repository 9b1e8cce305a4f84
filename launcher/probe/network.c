#include "launcher/probe/network.h"

#include "base/argv.h"
#include "hostfile/groups.h"
#include "hostfile/hostset.h"
#include "launcher/probe/blame.h"

/* TCP repeats a lost SYN after 1 s, and again after 3 s. */
#define HEAD_START_SECONDS 0.1
#define FALLBACK_SECONDS 1.3
#define GIVE_UP_SECONDS 3.3

enum {
    MAX_TRIALS = 16,
    MAX_PEERS_AT_ONCE = 64,
};

typedef struct {
    GPtrArray *members; /* those that have facts */
    NetworkHost *hosts;
    GPtrArray *candidates;
    GPtrArray *trials; /* of the first candidates */
    GCond change;
} Search;

static char **wanted_names(const Member *member)
{
    const GPtrArray *names = member->cluster->spec->interfaces;
    if (member->connection.host->interface)
        return g_strsplit(member->connection.host->interface, ",", -1);
    if (!names || names->len == 0)
        return NULL;
    GPtrArray *copy = argv_new();
    for (unsigned i = 0; i < names->len; i++)
        argv_add(copy, names->pdata[i], NULL);
    return argv_finish(copy);
}

static void start_trials(Search *search, unsigned count)
{
    while (search->trials->len < MIN(count, search->candidates->len))
        g_ptr_array_add(search->trials,
                        trial_start(search->members, search->candidates->pdata[search->trials->len],
                                    probes_for_a_launch(search->members->len), &search->change));
}

static bool find_trial(const Search *search, TrialState state, unsigned *index)
{
    for (*index = 0; *index < search->trials->len; ++*index) {
        if (trial_state(search->trials->pdata[*index]) == state)
            return true;
    }
    return false;
}

static bool find_working(Search *search, unsigned *chosen)
{
    Deadline head_start = deadline_after(HEAD_START_SECONDS);
    Deadline fall_back = deadline_after(FALLBACK_SECONDS),
             give_up = deadline_after(GIVE_UP_SECONDS);
    start_trials(search, 1);
    while (trial_state(search->trials->pdata[0]) == TRIAL_PENDING &&
           task_wait(&search->change, head_start))
        continue;
    if (find_trial(search, TRIAL_PASSED, chosen))
        return true;
    start_trials(search, MAX_TRIALS);
    for (;;) {
        unsigned pending, failing;
        bool has_passed = find_trial(search, TRIAL_PASSED, chosen);
        bool has_pending = find_trial(search, TRIAL_PENDING, &pending);
        bool may_change = has_passed ? pending < *chosen
                                     : has_pending || find_trial(search, TRIAL_FAILING, &failing);
        if (!may_change || !task_wait(&search->change, has_passed ? fall_back : give_up))
            return has_passed;
    }
}

static unsigned count_passed(const Trial *trial)
{
    const GArray *probes = trial_probes(trial);
    unsigned passed = 0;
    for (unsigned i = 0; i < probes->len; i++)
        passed += g_array_index(probes, Probe, i).passed;
    return passed;
}

static unsigned find_closest(const Search *search)
{
    unsigned closest = 0;
    for (unsigned i = 1; i < search->trials->len; i++) {
        if (count_passed(search->trials->pdata[i]) > count_passed(search->trials->pdata[closest]))
            closest = i;
    }
    return closest;
}

static void explain_failure(const Search *search, Trial *trial, const Candidate *candidate,
                            GPtrArray *findings)
{
    unsigned before = findings->len;
    trial_report_listeners(trial, findings);
    if (findings->len > before)
        return;
    trial_try_ssh_port(trial);
    blame_hosts(trial_probes(trial), candidate, search->hosts, SEVERITY_ERROR, findings);
}

static void try_all_pairs(Search *search, const Candidate *candidate, GPtrArray *findings)
{
    unsigned count = search->members->len;
    for (unsigned nearest = 1; nearest < count; nearest += MAX_PEERS_AT_ONCE) {
        GArray *probes = probes_at_distances(count, nearest, nearest + MAX_PEERS_AT_ONCE - 1);
        Trial *trial = trial_start(search->members, candidate, probes, &search->change);
        trial_wait(trial, GIVE_UP_SECONDS);
        if (trial_state(trial) != TRIAL_PASSED)
            explain_failure(search, trial, candidate, findings);
        trial_free(trial);
    }
}

static void try_full_size(Cluster *cluster, const Search *search, Trial *trial)
{
    trial_try_full_size(trial, GIVE_UP_SECONDS);
    const GArray *probes = trial_probes(trial);
    for (unsigned i = 0; i < probes->len; i++) {
        const Probe *probe = &g_array_index(probes, Probe, i);
        const Member *from = search->members->pdata[probe->from],
                     *to = search->members->pdata[probe->to];
        PacketTrial result = {from->index, to->index, probe->full_size_passes};
        g_array_append_val(cluster->packet_trials, result);
    }
}

/* A network that no probe crossed was never one, but a fast one with a few gaps is broken. */
static void warn_of_faster(const Search *search, unsigned chosen, GPtrArray *findings)
{
    const Candidate *taken = search->candidates->pdata[chosen];
    g_autofree char *subnets = candidate_subnets(taken);
    for (unsigned i = 0; i < chosen; i++) {
        const Candidate *better = search->candidates->pdata[i];
        const Trial *trial = search->trials->pdata[i];
        if (better->megabits <= taken->megabits)
            continue;
        unsigned before = findings->len;
        blame_hosts(trial_probes(trial), better, search->hosts,
                    count_passed(trial) > 0 ? SEVERITY_WARNING : SEVERITY_NOTE, findings);
        for (; before < findings->len; before++)
            finding_explain(findings->pdata[before], "So the job uses %s, which is slower.",
                            subnets);
    }
}

static void note_differing_names(const Search *search, const Candidate *candidate,
                                 GPtrArray *findings)
{
    g_autoptr(HostGroups) groups = host_groups_new();
    for (unsigned i = 0; i < search->members->len; i++) {
        if (!search->hosts[i].wanted)
            host_groups_add(groups, ((const Interface *)candidate->interfaces->pdata[i])->name,
                            search->hosts[i].name);
    }
    const HostGroup *usual = host_groups_majority(groups);
    g_autofree char *subnets = candidate_subnets(candidate);
    for (unsigned i = 0; i < groups->len; i++) {
        const HostGroup *group = groups->pdata[i];
        g_autofree char *others = hostset_fold(usual->hosts);
        for (unsigned j = 0; group != usual && j < group->hosts->len; j++) {
            Finding *finding = findings_add(
                findings, SEVERITY_NOTE, "net.interface", group->hosts->pdata[j],
                "has another name for the interface on %s: %s, where %s %s %s", subnets,
                group->value, others, usual->hosts->len > 1 ? "have" : "has", usual->value);
            finding_explain(finding, "The job uses each host's own name.");
        }
    }
}

/* The tried interface comes first, and after it any others that the user named. */
static char *list_names(const NetworkHost *host, const Interface *tried)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, (char *)tried->name);
    for (unsigned i = 0; host->wanted && i < host->interfaces->len; i++) {
        const Interface *own = &g_array_index(host->interfaces, Interface, i);
        if (candidate_may_use(host, own) &&
            !g_ptr_array_find_with_equal_func(names, own->name, g_str_equal, NULL))
            g_ptr_array_add(names, (char *)own->name);
    }
    g_ptr_array_add(names, NULL);
    return g_strjoinv(",", (char **)names->pdata);
}

static void adopt(Cluster *cluster, const Search *search, const Candidate *candidate)
{
    cluster->subnets = candidate_subnets(candidate);
    for (unsigned i = 0; i < search->members->len; i++) {
        Member *member = search->members->pdata[i];
        member->interface = candidate->interfaces->pdata[i];
        member->address = interface_address(member->interface);
        member->interfaces = list_names(&search->hosts[i], member->interface);
    }
}

static void look_closer(Cluster *cluster, Search *search, unsigned chosen, GPtrArray *findings)
{
    const JobSpec *spec = cluster->spec;
    const Candidate *candidate = search->candidates->pdata[chosen];
    warn_of_faster(search, chosen, findings);
    note_differing_names(search, candidate, findings);
    if (!spec_skip_check(spec, "net.packets"))
        try_full_size(cluster, search, search->trials->pdata[chosen]);
    /* Among three hosts, a launch's probes are every pair. */
    if (spec->is_thorough && search->members->len > 3 && !spec_skip_check(spec, "net.reach"))
        try_all_pairs(search, candidate, findings);
}

static bool are_all_skipped(const JobSpec *spec, const GPtrArray *findings, unsigned first)
{
    for (unsigned i = first; i < findings->len; i++) {
        if (!spec_skip_check(spec, ((const Finding *)findings->pdata[i])->check))
            return false;
    }
    return true;
}

static void search_among(Cluster *cluster, Search *search, GPtrArray *findings)
{
    unsigned chosen = 0;
    if (search->members->len > 1) {
        if (find_working(search, &chosen)) {
            look_closer(cluster, search, chosen, findings);
        } else {
            chosen = find_closest(search);
            unsigned before = findings->len;
            explain_failure(search, search->trials->pdata[chosen],
                            search->candidates->pdata[chosen], findings);
            if (!are_all_skipped(cluster->spec, findings, before))
                return;
        }
    } else if (cluster->members->len > 1) {
        /* The others could not be reached, so there is nobody to choose with. */
        return;
    }
    adopt(cluster, search, search->candidates->pdata[chosen]);
}

void network_choose(Cluster *cluster, GPtrArray *findings)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    g_autofree NetworkHost *hosts = g_new0(NetworkHost, cluster->members->len);
    for (unsigned i = 0; i < cluster->members->len; i++) {
        Member *member = cluster_member(cluster, i);
        if (!member->facts)
            continue;
        hosts[members->len] =
            (NetworkHost){member->name, member->facts->interfaces, wanted_names(member)};
        g_ptr_array_add(members, member);
    }
    if (members->len == 0)
        return;
    g_autoptr(GPtrArray) candidates = candidates_propose(hosts, members->len, findings);
    Search search = {members, hosts, candidates,
                     g_ptr_array_new_with_free_func((GDestroyNotify)trial_free)};
    unsigned first = findings->len;
    if (candidates->len > 0)
        search_among(cluster, &search, findings);
    fleet_report_losses(cluster->fleet, findings, first);
    g_ptr_array_unref(search.trials);
    for (unsigned i = 0; i < members->len; i++)
        g_strfreev(hosts[i].wanted);
}
