#include "launcher/plan/allocation.h"
#include "tests/unit/describe.h"

/* "RANKS on HOST:RANKS...". `found` has a digit for each host's slots, or - if it is not probed. */
static const char *allocate(const char *arguments, const char *found, bool may_shrink)
{
    g_autoptr(JobSpec) spec = load(arguments);
    g_autoptr(GPtrArray) hosts = host_infos_new();
    for (unsigned i = 0; found[i]; i++) {
        Facts *facts = found[i] == '-' ? NULL : g_new(Facts, 1);
        if (facts)
            *facts = (Facts){.program = program_read(spec->command, ""),
                             .slots = (unsigned)(found[i] - '0')};
        host_infos_add(hosts, host_info_make(spec->hosts->pdata[i], facts, NULL));
    }
    Workload workload = {spec->command, CONTROLLER_NONE, .gpus_per_slot = 1};
    g_autoptr(GPtrArray) findings = findings_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(Allocation) allocation =
        allocation_make(spec, workload, hosts, may_shrink, findings, &error);
    if (!allocation)
        return test_keep(g_strdup(error->message));
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u on", allocation->rank_count);
    for (unsigned i = 0; i < allocation->hosts->len; i++) {
        const HostInfo *host = allocation->hosts->pdata[i];
        g_string_append_printf(text, " %s:%u", host->name, allocation_ranks_on(allocation, host));
    }
    return test_keep(g_string_free(text, FALSE));
}

static void the_first_hosts_are_filled(void)
{
    ASSERT_TEXT(allocate("-H a,b,c ./train", "242", false), "8 on a:2 b:4 c:2");
    ASSERT_TEXT(allocate("-np 3 -H a,b,c ./train", "242", false), "3 on a:2 b:1");
    ASSERT_TEXT(allocate("check -np 3 -H a,b,c", "242", false), "3 on a:2 b:1 c:2");
}

static void a_host_that_is_not_probed_has_only_its_given_slots(void)
{
    ASSERT_TEXT(allocate("-H a:3,b ./train", "-2", false), "5 on a:3 b:2");
    ASSERT_TEXT(allocate("-H a,b ./train", "2-", false), "0 on a:2 b:0");
    ASSERT_TEXT(allocate("-np 9 -H a,b ./train", "2-", false), "9 on a:2 b:0");
}

static void too_few_slots_are_an_error_unless_hosts_were_left_out(void)
{
    ASSERT_CONTAINS(allocate("-np 5 -H a,b ./train", "22", false),
                    "more ranks than the hosts' 4 slots");
    ASSERT_TEXT(allocate("-np 5 -H a,b ./train", "22", true), "4 on a:2 b:2");
}

TESTS(TEST(the_first_hosts_are_filled), TEST(a_host_that_is_not_probed_has_only_its_given_slots),
      TEST(too_few_slots_are_an_error_unless_hosts_were_left_out));
