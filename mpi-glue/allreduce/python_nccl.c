#include "python_nccl.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool has_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return join(path, folder, name) && access(path, F_OK) == 0;
}

/* Looks in FOLDER/BELOW, of which only BELOW is a pattern. Some of PyTorch's wheels bundle NCCL. */
static bool find_in_packages(const char *folder, const char *below, char path[PATH_MAX])
{
    char *pattern = NULL;
    size_t length;
    FILE *text = open_memstream(&pattern, &length);
    if (!text)
        return false;
    for (const char *c = folder; *c; c++)
        fprintf(text, "%s%c", strchr("*?[{}\\", *c) ? "\\" : "", *c);
    fprintf(text, "/%s/{nvidia/nccl,torch}/lib/libnccl*.so.2", below);
    fclose(text);

    glob_t matches = {0};
    bool found =
        glob(pattern, GLOB_BRACE, NULL, &matches) == 0 && realpath(matches.gl_pathv[0], path);
    globfree(&matches);
    free(pattern);
    return found;
}

/* Looks in FOLDER/PREFIX/lib/VERSION, where VERSION is a pattern such as "python3.11". */
static bool find_under(const char *folder, const char *prefix, const char *version,
                       char path[PATH_MAX])
{
    char below[PATH_MAX];
    return snprintf(below, sizeof below, "%s/lib*/%s/*-packages", prefix, version) < PATH_MAX &&
           find_in_packages(folder, below, path);
}

static bool find_on_pythonpath(char path[PATH_MAX])
{
    const char *search_path = getenv("PYTHONPATH");
    char *folders = strdup(search_path ? search_path : "");
    bool found = false;
    for (char *rest = folders; rest && !found;) {
        const char *folder = strsep(&rest, ":");
        found = *folder && find_in_packages(folder, ".", path);
    }
    free(folders);
    return found;
}

static bool venv_sees_the_system(const char *bin)
{
    char path[PATH_MAX], line[256];
    FILE *file = join(path, bin, "../pyvenv.cfg") ? fopen(path, "re") : NULL;
    bool sees = false;
    while (file && !sees && fgets(line, sizeof line, file))
        sees = fnmatch("include-system-site-packages*=*true*", line, FNM_CASEFOLD) == 0;
    if (file)
        fclose(file);
    return sees;
}

static bool find_in_conda(const char *bin, char path[PATH_MAX])
{
    char library[PATH_MAX];
    return has_file(bin, "../conda-meta") && join(library, bin, "../lib/libnccl.so.2") &&
           realpath(library, path);
}

/* Searches in the order of Python's own sys.path. */
static bool find_for_python(const char *bin, const char *python, char path[PATH_MAX])
{
    char target[PATH_MAX];
    if (!realpath(python, target))
        return false;
    char *name = strrchr(target, '/');
    *name++ = '\0';
    const char *version = fnmatch("python3.*", name, 0) == 0 ? name : "python3*";

    if (find_on_pythonpath(path))
        return true;
    if (has_file(bin, "../pyvenv.cfg")) {
        if (find_under(bin, "..", version, path))
            return true;
        if (!venv_sees_the_system(bin))
            return false;
    }
    const char *home = getenv("HOME");
    /* Debian's pip installs under /usr/local for /usr/bin/python3. */
    return (home && find_under(home, ".local", version, path)) ||
           find_under(target, "../local", version, path) ||
           find_under(target, "..", version, path) || find_in_conda(target, path);
}

static bool has_program(const char *bin, const char *name, char program[PATH_MAX])
{
    return join(program, bin, name) && access(program, X_OK) == 0;
}

bool python_nccl_find(char path[PATH_MAX])
{
    const char *search_path = getenv("PATH");
    char *folders = strdup(search_path ? search_path : "");
    bool found = false;
    for (char *rest = folders; rest;) {
        const char *bin = strsep(&rest, ":");
        char python[PATH_MAX];
        if (has_program(bin, "python3", python) || has_program(bin, "python", python)) {
            found = find_for_python(bin, python, path);
            break;
        }
    }
    free(folders);
    return found;
}
