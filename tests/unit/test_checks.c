#include "base/argv.h"
#include "hostfile/hostset.h"
#include "launcher/checks/checks.h"
#include "launcher/view/finding.h"
#include "tests/unit/check_cases.h"
#include "tests/unit/describe.h"
#include "tests/unit/fake_hosts.h"

#include <string.h>

#define KEEP(...) test_keep(g_strdup_printf(__VA_ARGS__))

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static GPtrArray *run(const char *subcommand, const Case *c, const char *fault)
{
    const char *options = or_empty(c->options);
    g_autoptr(JobSpec) spec =
        load(KEEP("%s %s %s %s", subcommand, strstr(options, "-H ") ? "" : "-H qs[2-4]:2", options,
                  strstr(options, "-- ") ? "" : "-- python3 train.py"));
    return fake_hosts_check(spec, KEEP("%s; on *; %s", or_empty(c->setup), fault));
}

static const char *brief(const Finding *finding)
{
    return KEEP("%s %s%s%s", severity_name(finding->severity), finding->check,
                finding->hosts->len ? " " : "", test_keep(hostset_fold(finding->hosts)));
}

static const char *in_full(const Finding *finding)
{
    return KEEP("%s\nfix: %s\n", test_keep(finding_message(finding)),
                test_keep(finding_fix(finding)));
}

static gboolean are_equal(const void *a, const void *b)
{
    return g_str_equal(brief(a), brief(b)) && g_str_equal(in_full(a), in_full(b));
}

/* As Case.findings has them, and their text. */
static const char *find(const Case *c, const char *fault, const char **text)
{
    g_autoptr(GPtrArray) checked = run("check", c, fault), launched = run("run", c, fault);
    g_autoptr(GPtrArray) briefs = g_ptr_array_new();
    *text = "";
    for (unsigned i = 0; i < checked->len; i++) {
        const Finding *finding = checked->pdata[i];
        bool is_in_both = g_ptr_array_find_with_equal_func(launched, finding, are_equal, NULL);
        bool needs_fix = finding->severity <= SEVERITY_WARNING && finding->hosts->len > 0;
        g_ptr_array_add(briefs, (char *)KEEP(is_in_both ? "%s%s" : "(%s%s)", brief(finding),
                                             needs_fix && !finding->fix ? " with no fix" : ""));
        *text = KEEP("%s%s", *text, in_full(finding));
        /* gpurun bench falls back to gpurun-nccl after exactly these errors. */
        if (finding->severity == SEVERITY_ERROR)
            ASSERT_NUMBER(finding->is_about_dependency,
                          word_matches(finding->check, "mpi.* job.library"));
    }
    for (unsigned i = 0; i < launched->len; i++) {
        if (!g_ptr_array_find_with_equal_func(checked, launched->pdata[i], are_equal, NULL))
            g_ptr_array_add(briefs, (char *)KEEP("only a launch: %s", brief(launched->pdata[i])));
    }
    g_ptr_array_add(briefs, NULL);
    return test_keep(g_strjoinv(", ", (char **)briefs->pdata));
}

static void expect(const Case *c, const char *fault, const char *findings, const char *words)
{
    const char *text, *found = find(c, fault, &text);
    bool passed = g_str_equal(found, findings) &&
                  (!*findings || (words && g_pattern_match_simple(KEEP("*%s*", words), text)));
    CU_assertImplementation(
        passed, __LINE__,
        KEEP("\noptions:  %s\nsetup:    %s\nfault:    %s\nexpected: %s\n%s\nfound:    %s\n%s",
             or_empty(c->options), or_empty(c->setup), fault, findings, or_empty(words), found,
             text),
        __FILE__, "", CU_FALSE);
}

static void run_cases(const Case *cases)
{
    for (const Case *c = cases; c->fault; c++) {
        if (*c->fault && (c->setup || c->options))
            expect(c, "", "", NULL);
        expect(c, c->fault, c->findings, c->words);
    }
}

static void healthy_hosts_give_no_finding(void)
{
    run_cases((const Case[]){SILENT(""),
                             SILENT(NO_GPUS),
                             SILENT(TORCH),
                             SILENT("", CONTAINER),
                             SILENT("", "--image train:1"),
                             SILENT("", "-H qs2"),
                             {0}});
}

static void gpus(void)
{
    run_cases(gpu_cases);
}

static void hosts(void)
{
    run_cases(host_cases);
}

static void jobs(void)
{
    run_cases(job_cases);
}

static void networks(void)
{
    run_cases(network_cases);
}

static bool is_expected(const char *id, const Case *cases)
{
    for (const Case *c = cases; c->fault; c++) {
        if (strstr(KEEP("%s ", c->findings), KEEP(" %s ", id)))
            return true;
    }
    return false;
}

static void every_check_has_a_case(void)
{
    /* It has those that are found while the network is chosen. */
    const char *network_tests = test_read_source("tests/unit/test_network.c");
    g_auto(GStrv) rows = g_strsplit(test_keep(checks_list()), "\n", -1);
    const char *missing = "";
    for (char **row = rows + 1; *row; row++) {
        const char *id = g_strdelimit(*row, "\t", '\0');
        if (!is_expected(id, gpu_cases) && !is_expected(id, host_cases) &&
            !is_expected(id, job_cases) && !is_expected(id, network_cases) &&
            !strstr(network_tests, KEEP("\"%s ", id)))
            missing = KEEP("%s %s", missing, id);
    }
    CU_ASSERT(g_strv_length(rows) > 50);
    ASSERT_TEXT(missing, "");
}

static const char *refusal_of(const char *pattern)
{
    g_autoptr(JobSpec) spec = load(KEEP("--skip-check %s true", pattern));
    g_autoptr(GError) error = NULL;
    return checks_validate(spec, &error) ? NULL : KEEP("%s", error->message);
}

static void only_checks_can_be_skipped(void)
{
    ASSERT_TEXT(refusal_of("gpu.ecc,net.*"), NULL);
    ASSERT_CONTAINS(refusal_of("gpu.eec"), "did you mean 'gpu.ecc'?");
    ASSERT_CONTAINS(refusal_of("gpu"), "did you mean 'gpu.*'?");
    ASSERT_CONTAINS(refusal_of("ssh.auth"), "can be skipped");
    ASSERT_CONTAINS(error_of("--min-free-vram 20 true"), "did you mean 20G?");
}

TESTS(TEST(healthy_hosts_give_no_finding), TEST(gpus), TEST(hosts), TEST(jobs), TEST(networks),
      TEST(every_check_has_a_case), TEST(only_checks_can_be_skipped));
