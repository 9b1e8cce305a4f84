#include "base/argv.h"
#include "mpi-glue/program.h"
#include "tests/unit/harness.h"

#define PYTHON_WITH_HOROVOD \
    "0 program /env/bin/python\n0 needs libc.so.6\n0 horovod /env/horovod/torch/mpi_lib_v2.so\n"
#define OPEN_MPI_HOROVOD PYTHON_WITH_HOROVOD "0 links libmpi.so.40\n0 symbol GlooContext\n"

static char **split(const char *text)
{
    char **words = NULL;
    g_shell_parse_argv(text, NULL, &words, NULL);
    return words;
}

static const char *inspected(const char *line)
{
    g_auto(GStrv) command = split(line);
    g_auto(GStrv) words = program_words_to_inspect(command);
    return test_keep(argv_to_shell(words));
}

static const char *judged(const char *line, const char *inspection)
{
    g_auto(GStrv) command = split(line);
    g_autoptr(Program) program = program_read(command, inspection);
    if (program->kind == PROGRAM_OTHER)
        return "other";
    return test_keep(g_strdup_printf("%s: %s%s", program->path, mpi_family_name(program->family),
                                     program->has_gloo ? ", Gloo" : ""));
}

static void only_words_that_may_run_are_inspected(void)
{
    ASSERT_TEXT(inspected("./solver data.bin"), "./solver");
    ASSERT_TEXT(inspected("python -u -W ignore a.py data.bin"), "python '' '' '' a.py");
    ASSERT_TEXT(inspected("env TOKEN=secret python3 -um jobs.train"),
                "env '' python3 '' jobs/train.py");
    ASSERT_TEXT(inspected("python -c 'print(1)' more"), "python ''");
    ASSERT_TEXT(inspected("python -W"), "python");
}

static void a_programs_family_is_that_of_its_libraries(void)
{
    ASSERT_TEXT(judged("a", "0 program /a\n0 needs libmpi.so.40\n"), "/a: Open MPI");
    ASSERT_TEXT(judged("a", "0 program /a\n0 needs libmpich.so.12\n"), "/a: MPICH");
    ASSERT_TEXT(judged("a", "0 program /a\n0 needs libmpir.so.12\n"), "other");
    ASSERT_TEXT(judged("a", "\xff\n0 needs\n"), "other");
}

static void wrappers_are_seen_through(void)
{
    const char *inspection = "0 program /w\n1 program /stat\n2 program /a\n2 needs libmpi.so.12\n";
    ASSERT_TEXT(judged("perf stat a", inspection), "/a: MPICH");
    ASSERT_TEXT(judged("ldd -v a", inspection), "other");
    ASSERT_TEXT(judged("env ldd a", inspection), "other");
    ASSERT_TEXT(judged("env PATH=/b a", "2 program /a\n2 needs libmpi.so.12\n"), "other");
}

static void horovod_counts_only_where_it_is_sure_to_be_imported(void)
{
    const char *both = "/env/horovod: Open MPI, Gloo";
    ASSERT_TEXT(judged("python a.py", OPEN_MPI_HOROVOD "1 source import horovod.torch as h"), both);
    ASSERT_TEXT(judged("python -c 'import os; from horovod import torch'", OPEN_MPI_HOROVOD), both);
    ASSERT_TEXT(judged("./a.py", OPEN_MPI_HOROVOD "0 source import os, horovod"), both);
    ASSERT_TEXT(judged("python a.py", OPEN_MPI_HOROVOD), "other");
    ASSERT_TEXT(judged("python a.py", OPEN_MPI_HOROVOD "1 source     import horovod"), "other");
    ASSERT_TEXT(judged("python a.py", OPEN_MPI_HOROVOD "1 source # a; import horovod"), "other");
    ASSERT_TEXT(judged("python a.py", OPEN_MPI_HOROVOD "1 source import horovod_x"), "other");
    ASSERT_TEXT(judged("python -I a.py", OPEN_MPI_HOROVOD "2 source import horovod"), "other");
}

static void horovod_may_lack_mpi(void)
{
    const char *line = "python -c 'import horovod'";
    ASSERT_TEXT(judged(line, PYTHON_WITH_HOROVOD "0 symbol GlooContext"),
                "/env/horovod: no MPI, Gloo");
    ASSERT_TEXT(judged(line, PYTHON_WITH_HOROVOD "0 links libmpi_ibm.so.3\n0 symbol GlooContext"),
                "other");
}

static void only_the_starting_mpi_is_left_working(void)
{
    g_auto(GStrv) under_mpich = program_forbid_other_mpis(NULL, MPI_FAMILY_MPICH);
    ASSERT_NUMBER(g_strv_length(under_mpich), 2);
    ASSERT_CONTAINS(under_mpich[0], "OMPI_MCA_");
    ASSERT_CONTAINS(under_mpich[1], "OMPI_MCA_");
    g_auto(GStrv) under_none = program_forbid_other_mpis(NULL, MPI_FAMILY_NONE);
    ASSERT_NUMBER(g_strv_length(under_none), 3);
}

/* With a ? after one that need not exist. */
static const char *script_of(const char *command)
{
    g_auto(GStrv) words = g_strsplit(command, " ", -1);
    bool must_exist = false;
    g_autofree char *script = program_script(words, &must_exist);
    return script ? test_keep(g_strconcat(script, must_exist ? "" : "?", NULL)) : NULL;
}

static void a_script_counts_only_where_python_is_sure_to_open_it(void)
{
    ASSERT_TEXT(script_of("/env/python3.9 -uB a.py b.py"), "a.py");
    ASSERT_TEXT(script_of("python -I -W ignore -Xdev a.py"), "a.py");
    ASSERT_TEXT(script_of("bash a.sh"), "a.sh");
    ASSERT_TEXT(script_of("python -um pkg.train"), "pkg/train.py?");
    ASSERT_TEXT(script_of("env A=1 timeout 9 python a.py"), "a.py?");
    const char *none[] = {
        "python - a.py",         "python -mpkg a.py", "python -c a.py", "python_in_env.sh a.py",
        "env -C /x python a.py", "cp python a.py",    "python",         ""};
    for (size_t i = 0; i < G_N_ELEMENTS(none); i++)
        ASSERT_TEXT(script_of(none[i]), NULL);
}

TESTS(TEST(a_script_counts_only_where_python_is_sure_to_open_it),
      TEST(only_words_that_may_run_are_inspected), TEST(a_programs_family_is_that_of_its_libraries),
      TEST(wrappers_are_seen_through), TEST(horovod_counts_only_where_it_is_sure_to_be_imported),
      TEST(horovod_may_lack_mpi), TEST(only_the_starting_mpi_is_left_working));
