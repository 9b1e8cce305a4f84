#include "hostfile/hostlist.h"
#include "hostfile/hostset.h"
#include "tests/unit/describe.h"

static const char *fold(const char *spaced_names)
{
    g_auto(GStrv) words = g_strsplit(spaced_names, " ", -1);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **word = words; *word; word++)
        g_ptr_array_add(names, *word);
    return test_keep(hostset_fold(names));
}

static const char *expand(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names = hostset_expand(text, &error);
    return names ? describe_list(names) : describe_hosts(NULL, error);
}

static void folds(void)
{
    ASSERT_TEXT(fold(""), "");
    ASSERT_TEXT(fold("qs3"), "qs3");
    ASSERT_TEXT(fold("qs4 qs1 qs2 qs2"), "qs[1-2,4]");
    ASSERT_TEXT(fold("gpu09 login gpu10 gpu08 login1"), "gpu[08-10],login,login1");
    ASSERT_TEXT(fold("n9 n10 n11"), "n[9-11]");
    ASSERT_TEXT(fold("n1 n2 n01 n02"), "n[1-2,01-02]");
    ASSERT_TEXT(fold("gpu7-ib0 gpu8-ib0"), "gpu[7-8]-ib0");
    ASSERT_TEXT(fold("10.0.0.1 10.0.0.2 fd00::1 fd00::2"), "10.0.0.[1-2],[fd00::1],[fd00::2]");
    ASSERT_TEXT(fold("n99999999999999999998 n99999999999999999999"),
                "n99999999999999999998,n99999999999999999999");
}

static void expands(void)
{
    ASSERT_TEXT(expand("g[1-2],a b\ng[2-3] # note\nc,[::1]"), "g1|g2|a|b|g3|c|::1");
    ASSERT_CONTAINS(expand("qs2:4"), "leave out the slots");
    ASSERT_CONTAINS(expand(" , "), "no host is named");
    ASSERT_CONTAINS(expand("a[1-40000],b[1-40000]"), "the limit is 65536");
}

static char *random_name(GRand *random)
{
    const char *stems[] = {"gpu", "r1n", "r2n", "n0", "a-"};
    const char *endings[] = {"", "", "-ib0", "-ib1", ".dc2.example"};
    const char *stem = stems[g_rand_int_range(random, 0, G_N_ELEMENTS(stems))];
    const char *ending = endings[g_rand_int_range(random, 0, G_N_ELEMENTS(endings))];
    int width = g_rand_int_range(random, 1, 4);
    return g_strdup_printf("%s%0*d%s", stem, width, g_rand_int_range(random, 0, 13), ending);
}

static void a_fold_reads_back_as_the_same_set(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GHashTable) set = g_hash_table_new(g_str_hash, g_str_equal);
        for (int i = 0; i <= round; i++) {
            g_ptr_array_add(names, random_name(random));
            g_hash_table_add(set, names->pdata[i]);
        }
        g_autoptr(GPtrArray) hosts = hostlist_parse(test_keep(hostset_fold(names)), "-H", 0, NULL);
        CU_ASSERT_PTR_NOT_NULL(hosts);
        for (unsigned i = 0; hosts && i < hosts->len; i++) {
            const Host *host = hosts->pdata[i];
            CU_ASSERT(g_hash_table_remove(set, host->name) && host->slots == 0);
        }
        ASSERT_NUMBER(g_hash_table_size(set), 0);
    }
}

TESTS(TEST(folds), TEST(expands), TEST(a_fold_reads_back_as_the_same_set));
