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

/* Looks in PREFIX/lib/VERSION, where VERSION is a pattern such as "python3.11". */
static bool find_under(const char *prefix, const char *version, char path[PATH_MAX])
{
    char *pattern = NULL;
    size_t length;
    FILE *text = open_memstream(&pattern, &length);
    if (!text)
        return false;
    for (const char *c = prefix; *c; c++)
        fprintf(text, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    fprintf(text, "/lib*/%s/*-packages/nvidia/nccl/lib/libnccl.so.2", version);
    fclose(text);

    glob_t matches = {0};
    bool found = glob(pattern, 0, NULL, &matches) == 0 && realpath(matches.gl_pathv[0], path);
    globfree(&matches);
    free(pattern);
    return found;
}

/* Searches in the order of Python's own sys.path. */
static bool find_for_python(const char *bin, const char *python, char path[PATH_MAX])
{
    char target[PATH_MAX];
    const char *version = "python3*";
    if (realpath(python, target) && fnmatch("python3.*", basename(target), 0) == 0)
        version = basename(target);

    char place[PATH_MAX];
    bool is_venv = join(place, bin, "../pyvenv.cfg") && access(place, F_OK) == 0;
    const char *home = getenv("HOME");
    if (!is_venv && home && join(place, home, ".local") && find_under(place, version, path))
        return true;
    /* Debian's pip installs under /usr/local for /usr/bin/python3. */
    return (join(place, bin, "../local") && find_under(place, version, path)) ||
           (join(place, bin, "..") && find_under(place, version, path));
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
