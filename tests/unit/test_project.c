#include "launcher/probe/project.h"
#include "tests/unit/describe.h"

#include <glib/gstdio.h>
#include <unistd.h>

#define KEEP(...) test_keep(g_strdup_printf(__VA_ARGS__))

static void make(const char *paths)
{
    g_auto(GStrv) list = g_strsplit(paths, " ", -1);
    for (char **path = list; *path; path++)
        test_write_file(*path, "");
}

/* ? follows a file that may be an output, and ! one that --sync would not copy. */
static const char *files_of(const char *arguments)
{
    g_autoptr(JobSpec) spec = load(arguments);
    g_autoptr(Project) project = project_new();
    project_load(project, spec, spec->command, true);
    GString *text = g_string_new(project->script ? project->script->path : "-");
    for (unsigned i = 0; i < project->files->len; i++) {
        const SourceFile *file = project->files->pdata[i];
        g_string_append_printf(text, " %s%s%s", file->path, file->may_be_output ? "?" : "",
                               file->can_sync ? "" : "!");
    }
    for (unsigned i = 0; i < project->limits->len; i++)
        g_string_append_printf(text, " [%s]", (char *)project->limits->pdata[i]);
    return test_keep(g_string_free(text, FALSE));
}

static void git(const char *arguments)
{
    int status = -1;
    g_spawn_command_line_sync(KEEP("git %s", arguments), NULL, NULL, &status, NULL);
    ASSERT_NUMBER(status, 0);
}

static void every_python_file_but_installed_packages(void)
{
    make("train.py model.py a/b/c.py notes.txt .hidden/a.py env/pyvenv.cfg env/bin/a.py "
         "conda/conda-meta/history conda/lib/os.py x/site-packages/a.py");
    CU_ASSERT(symlink(".", "loop") == 0);
    ASSERT_TEXT(files_of("python train.py"), "train.py model.py a/b/c.py");
    ASSERT_TEXT(files_of(KEEP("python %s/train.py", test_keep(g_get_current_dir()))),
                "train.py model.py a/b/c.py");
    ASSERT_TEXT(files_of("/usr/bin/env make"), "- model.py train.py a/b/c.py");
    ASSERT_TEXT(files_of("--workdir a python b/c.py"), "b/c.py");
    ASSERT_TEXT(files_of("python only_on_hosts.py notes.txt"), "-");
}

static void what_the_project_ignores_is_left_out(void)
{
    make("train.py a/kept.py a/build/a.py a/old.py a/b_pb2.py scratch/a.py");
    test_write_file(".gitignore", "build/\n*_pb2.py\n");
    test_write_file(".gpurunignore", "/scratch\nold.py\n");
    ASSERT_TEXT(files_of("python train.py"), "train.py a/kept.py");
    git("init -q");
    ASSERT_TEXT(files_of("python train.py"), "train.py a/kept.py");
    git("add -f a/b_pb2.py a/old.py");
    ASSERT_TEXT(files_of("python train.py"), "train.py a/b_pb2.py a/kept.py");
}

static void sync_leaves_only_what_it_does_not_copy(void)
{
    make("train.py model.py a.yaml local.yaml");
    test_write_file(".gitignore", "local.yaml\n");
    ASSERT_TEXT(files_of("--sync python train.py a.yaml local.yaml"), "train.py local.yaml!");
}

static void without_git_the_folder_is_searched(void)
{
    make("train.py a/b.py env/pyvenv.cfg env/a.py .hidden/a.py");
    CU_ASSERT(symlink(".", "loop") == 0);
    g_setenv("PATH", "/nowhere", TRUE);
    ASSERT_TEXT(files_of("python train.py"), "train.py a/b.py");
    make(".gitignore");
    ASSERT_CONTAINS(files_of("python train.py"), "a/b.py [git is missing");
}

static void in_a_home_only_what_the_script_imports(void)
{
    CU_ASSERT(g_chdir(g_get_home_dir()) == 0);
    test_write_file("train.py", "import os, model as m\nif 1:\n    from data.sets import a\n");
    test_write_file("model.py", "import train; import layers\n");
    make("layers.py data/sets.py other.py other/a.py");
    ASSERT_TEXT(files_of("python train.py"), "train.py layers.py! model.py! data/sets.py!");
    ASSERT_TEXT(files_of("hostname"), "-");
}

static void inputs_that_the_command_names(void)
{
    make("a.yaml b.json c.txt d.json e.txt results.json log.yaml");
    ASSERT_TEXT(files_of("x --config=a.yaml vocab=c.txt --ds-config b.json d.json @e.txt no.yaml"),
                "- a.yaml c.txt? b.json d.json? e.txt?");
    ASSERT_TEXT(files_of("x --log-config log.yaml"), "- log.yaml");
    ASSERT_TEXT(files_of("sh -c 'x a.yaml > c.txt'"), "- a.yaml");
    ASSERT_TEXT(files_of("x --out a.yaml -o b.json log_file=c.txt results.json"), "-");
    ASSERT_TEXT(files_of("/bin/cat /etc/passwd /proc/self/status /bin/sh ."), "-");
    const char *outside = KEEP("%s/a.yaml", g_get_home_dir());
    test_write_file(outside, "");
    ASSERT_TEXT(files_of(KEEP("x %s", outside)), KEEP("- %s!", outside));
}

static void limits_are_told(void)
{
    make("a.yaml data.bin");
    CU_ASSERT(truncate("a.yaml", PROJECT_MAX_NAMED_BYTES) == 0);
    CU_ASSERT(truncate("data.bin", PROJECT_MAX_NAMED_BYTES + 1) == 0);
    ASSERT_TEXT(files_of("x a.yaml data.bin"), "- a.yaml");
    ASSERT_TEXT(files_of("x --config data.bin"), "- [data.bin is over 1 MiB.]");
    make("z.py a/0.py");
    for (unsigned i = 1; i < PROJECT_MAX_FILES; i++)
        CU_ASSERT(link("z.py", KEEP("a/%u.py", i)) == 0);
    const char *files = files_of("x");
    ASSERT_CONTAINS(files, "- z.py a/0.py ");
    ASSERT_CONTAINS(files, "[There are over 5000 Python files.]");
}

TESTS(TEST(every_python_file_but_installed_packages), TEST(what_the_project_ignores_is_left_out),
      TEST(in_a_home_only_what_the_script_imports), TEST(inputs_that_the_command_names),
      TEST(limits_are_told), TEST(sync_leaves_only_what_it_does_not_copy),
      TEST(without_git_the_folder_is_searched));
