#include "tests/unit/harness.h"

#include <CUnit/Basic.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* CUnit passes nothing to a test or its fixtures, so this cannot be an argument. */
static struct {
    char *root;
    char **environment;
    GPtrArray *kept;
} sandbox;

static void report(bool passed, char *message, const char *file, unsigned line)
{
    CU_assertImplementation(passed, line, message, file, "", CU_FALSE);
    g_free(message);
}

static const char *shown(const char *text)
{
    return text ? text : "(null)";
}

void assert_text(const char *actual, const char *expected, const char *file, unsigned line)
{
    report(g_strcmp0(actual, expected) == 0,
           g_strdup_printf("got \"%s\", expected \"%s\"", shown(actual), shown(expected)), file,
           line);
}

void assert_contains(const char *text, const char *part, const char *file, unsigned line)
{
    report(text && strstr(text, part),
           g_strdup_printf("\"%s\" is not in \"%.500s\"", part, shown(text)), file, line);
}

void assert_number(double actual, double expected, const char *file, unsigned line)
{
    report(actual == expected, g_strdup_printf("got %.17g, expected %.17g", actual, expected), file,
           line);
}

const char *test_keep(char *text)
{
    g_ptr_array_add(sandbox.kept, text);
    return text;
}

void test_write_file(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0700) != 0 || !g_file_set_contents(path, text, -1, NULL) ||
        g_chmod(path, 0600) != 0)
        g_error("cannot write %s", path);
}

const char *test_read_source(const char *path)
{
    g_autofree char *full_path = g_build_filename(SOURCE_ROOT, path, NULL);
    char *text = NULL;
    if (!g_file_get_contents(full_path, &text, NULL, NULL))
        g_error("cannot read %s", full_path);
    return test_keep(text);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place)
{
    return place->level > 0 ? remove(path) : 0;
}

static void set_up(void)
{
    sandbox.kept = g_ptr_array_new_with_free_func(g_free);
    const char *home = test_keep(g_build_filename(sandbox.root, "home", NULL));
    const char *work = test_keep(g_build_filename(sandbox.root, "work", NULL));
    if (g_mkdir(home, 0700) != 0 || g_mkdir(work, 0700) != 0 || g_chdir(work) != 0)
        g_error("cannot make folders in %s", sandbox.root);

    clearenv();
    for (char **entry = sandbox.environment; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (parts[0] && parts[1] &&
            !g_regex_match_simple("^(SLURM|PBS|LSB|XDG|HOROVOD)_", parts[0], 0, 0))
            g_setenv(parts[0], parts[1], TRUE);
    }
    g_setenv("HOME", home, TRUE);
}

static void tear_down(void)
{
    enum {
        OPEN_FOLDERS = 16
    };
    g_ptr_array_unref(sandbox.kept);
    if (g_chdir("/") != 0 || nftw(sandbox.root, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS))
        g_error("cannot empty %s", sandbox.root);
}

int main(int argc, char **argv)
{
    /* GLib only warns of misuse, such as an error that is set twice. */
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    sandbox.root = g_dir_make_tmp("gpurun-unit-XXXXXX", NULL);
    sandbox.environment = g_get_environ();
    if (!sandbox.root || CU_initialize_registry() != CUE_SUCCESS)
        g_error("cannot set up the tests");
    CU_pSuite suite = CU_add_suite_with_setup_and_teardown(argv[0], NULL, NULL, set_up, tear_down);
    for (const Test *test = tests; test->name; test++) {
        if (argc == 1 || g_strv_contains((const char *const *)argv + 1, test->name))
            CU_add_test(suite, test->name, test->run);
    }
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    g_rmdir(sandbox.root);
    g_free(sandbox.root);
    g_strfreev(sandbox.environment);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
