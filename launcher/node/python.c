#include "python.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char venv[PATH_MAX]; /* empty outside a virtual environment */
    char base[PATH_MAX]; /* the prefix of the real installation; empty for /bin/python */
    char version[16];    /* "3.9" */
    bool isolated;       /* a virtual environment that does not see the installation's packages */
} Python;

typedef struct {
    const char *pattern;
    glob_t *found;
} Search;

static void go_up(char *path, int levels)
{
    for (char *slash; levels-- > 0 && (slash = strrchr(path, '/'));)
        *slash = '\0';
}

static void take_version(Python *python, const char *text)
{
    size_t major = strspn(text, "0123456789");
    size_t minor = text[major] == '.' ? strspn(text + major + 1, "0123456789") : 0;
    if (major && minor)
        snprintf(python->version, sizeof python->version, "%.*s", (int)(major + 1 + minor), text);
}

static void read_venv(Python *python, const char *interpreter)
{
    char folder[PATH_MAX], path[PATH_MAX + 16], line[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", interpreter);
    go_up(folder, 1);
    snprintf(path, sizeof path, "%s/../pyvenv.cfg", folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    go_up(path, 1);
    python->isolated = realpath(path, python->venv);
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\r\n")] = '\0';
        const char *value = line + strcspn(line, " =");
        value += strspn(value, " =");
        if (strncmp(line, "include-system", strlen("include-system")) == 0)
            python->isolated = strcasecmp(value, "true") != 0;
        if (strncmp(line, "version", strlen("version")) == 0)
            take_version(python, value);
        if (strncmp(line, "home", strlen("home")) == 0 && realpath(value, python->base))
            go_up(python->base, 1);
    }
    fclose(file);
}

static bool look_in(const Search *search, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static bool look_in(const Search *search, const char *format, ...)
{
    char folder[PATH_MAX], pattern[2 * PATH_MAX];
    va_list values;
    va_start(values, format);
    vsnprintf(folder, sizeof folder, format, values);
    va_end(values);
    /* `setup.py install` puts a package inside an egg. */
    const char *const within[] = {"", "*.egg/"};
    for (size_t i = 0; i < sizeof within / sizeof *within; i++) {
        snprintf(pattern, sizeof pattern, "%s/%s%s", folder, within[i], search->pattern);
        if (glob(pattern, 0, NULL, search->found) == 0)
            return true;
    }
    return false;
}

static bool look_in_pythonpath(const Search *search)
{
    for (const char *next = getenv("PYTHONPATH"); next && *next; next += strspn(next, ":")) {
        size_t length = strcspn(next, ":");
        if (length && look_in(search, "%.*s", (int)length, next))
            return true;
        next += length;
    }
    return false;
}

static bool look_under(const Search *search, const char *prefix, const Python *python)
{
    return look_in(search, "%s/lib/python%s/site-packages", prefix, python->version) ||
           look_in(search, "%s/lib64/python%s/site-packages", prefix, python->version) ||
           look_in(search, "%s/lib/python%s/dist-packages", prefix, python->version);
}

static bool look_in_user_site(const Search *search, const Python *python)
{
    const char *base = getenv("PYTHONUSERBASE"), *home = getenv("HOME");
    if (getenv("PYTHONNOUSERSITE") || !(base || home))
        return false;
    return look_in(search, "%s%s/lib/python%s/site-packages", base ? base : home,
                   base ? "" : "/.local", python->version);
}

bool python_find_files(const char *interpreter, const char *pattern, glob_t *found)
{
    Python python = {0};
    if (!realpath(interpreter, python.base))
        return false;
    const char *name = strrchr(python.base, '/');
    take_version(&python, name + strcspn(name, "0123456789"));
    go_up(python.base, 2);
    read_venv(&python, interpreter);

    Search search = {pattern, found};
    if (look_in_pythonpath(&search) || (*python.venv && look_under(&search, python.venv, &python)))
        return true;
    if (python.isolated)
        return false;
    /* For the system's own Python, pip installs under /usr/local. */
    bool is_system = strcmp(python.base, "/usr") == 0;
    return look_in_user_site(&search, &python) ||
           (is_system && look_under(&search, "/usr/local", &python)) ||
           look_under(&search, python.base, &python) ||
           (is_system && look_in(&search, "/usr/lib/python3/dist-packages"));
}
