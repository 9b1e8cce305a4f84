#include "launcher/spec/folder.h"
#include "tests/unit/harness.h"

static const char *place_of(const char *in_our_home, const char *host_home)
{
    return test_keep(
        folder_on_host(test_keep(g_strconcat(g_get_home_dir(), in_our_home, NULL)), host_home));
}

static void a_folder_under_our_home_goes_under_the_host_s(void)
{
    ASSERT_TEXT(place_of("/a b/c", "/home/ml"), "/home/ml/a b/c");
    ASSERT_TEXT(place_of("/a/../b/", "/home/ml/"), "/home/ml/b");
    ASSERT_TEXT(place_of("", "/home/ml"), "/home/ml");
    CU_ASSERT(folder_is_home(g_get_home_dir()));
    CU_ASSERT(!folder_is_home(place_of("/a", NULL)));
}

static void any_other_keeps_its_path(void)
{
    ASSERT_TEXT(test_keep(folder_on_host("/data/a", "/home/ml")), "/data/a");
    CU_ASSERT(g_str_has_prefix(place_of("2/a", "/home/ml"), g_get_home_dir()));
    CU_ASSERT(g_str_has_prefix(place_of("/a", "relative"), g_get_home_dir()));
    /* As the home of a user who has none. */
    ASSERT_TEXT(folder_move_path("/data", "/", "/home/ml"), NULL);
}

TESTS(TEST(a_folder_under_our_home_goes_under_the_host_s), TEST(any_other_keeps_its_path));
