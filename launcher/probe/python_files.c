#include "launcher/probe/python_files.h"

#include "base/argv.h"
#include "launcher/probe/project.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_ENTRIES = 100000,
};

typedef struct {
    const char *folder;
    GPtrArray *files;
    unsigned entry_count;
} Search;

static bool exists(const Search *search, const char *path, const char *name, GFileTest test)
{
    g_autofree char *whole = g_canonicalize_filename(path, search->folder);
    g_autofree char *inside = g_build_filename(whole, name, NULL);
    return g_file_test(inside, test);
}

/* Python cannot import from a hidden folder. */
static bool is_code_folder(const Search *search, const char *path)
{
    const char *slash = strrchr(path, '/');
    return !word_matches(slash ? slash + 1 : path,
                         ".* __pycache__ node_modules site-packages dist-packages") &&
           !exists(search, path, NULL, G_FILE_TEST_IS_SYMLINK) &&
           !exists(search, path, "pyvenv.cfg", G_FILE_TEST_EXISTS) &&
           !exists(search, path, "conda-meta", G_FILE_TEST_EXISTS);
}

static void read_folder(Search *search, const char *path, GPtrArray *queue)
{
    g_autofree char *whole = g_canonicalize_filename(path, search->folder);
    DIR *entries = opendir(whole);
    if (!entries)
        return;
    for (const struct dirent *entry;
         (entry = readdir(entries)) && ++search->entry_count <= MAX_ENTRIES;) {
        bool is_python = entry->d_type != DT_DIR && g_str_has_suffix(entry->d_name, ".py");
        if (entry->d_name[0] == '.' ||
            !(is_python || entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
            continue;
        g_autofree char *inside = g_build_filename(path, entry->d_name, NULL);
        if (is_python || is_code_folder(search, inside))
            g_ptr_array_add(is_python ? search->files : queue, g_steal_pointer(&inside));
    }
    closedir(entries);
}

static unsigned depth_of(const char *path)
{
    unsigned depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static int nearest_first(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    int difference = (int)depth_of(a) - (int)depth_of(b);
    return difference ? difference : strcmp(a, b);
}

static bool is_full(const Search *search)
{
    return search->entry_count > MAX_ENTRIES || search->files->len > PROJECT_MAX_FILES;
}

/* Level by level, so that a limit cuts off a data set's folders rather than the code. */
static void search_tree(Search *search, const char *top)
{
    g_autoptr(GPtrArray) queue = argv_new();
    argv_add(queue, top, NULL);
    for (unsigned i = 0; i < queue->len && !is_full(search); i++)
        read_folder(search, queue->pdata[i], queue);
}

static GPtrArray *finish(const Search *search, GPtrArray *limits)
{
    if (search->entry_count > MAX_ENTRIES)
        argv_add_printf(limits, "The search for Python files stopped after %d files and folders.",
                        MAX_ENTRIES);
    g_ptr_array_sort(search->files, nearest_first);
    if (search->files->len > PROJECT_MAX_FILES) {
        argv_add_printf(limits, "There are over %d Python files.", PROJECT_MAX_FILES);
        g_ptr_array_set_size(search->files, PROJECT_MAX_FILES);
    }
    return search->files;
}

/* `known` has the answer for each folder so far. */
static bool is_in_code_folder(const Search *search, const char *path, GHashTable *known)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *folder = g_strndup(path, slash - path);
        if (!g_hash_table_contains(known, folder))
            g_hash_table_insert(known, g_strdup(folder),
                                GINT_TO_POINTER(is_code_folder(search, folder)));
        if (!g_hash_table_lookup(known, folder))
            return false;
    }
    return true;
}

GPtrArray *python_files_in(const char *folder, const GPtrArray *listed, GPtrArray *limits)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {folder, argv_new()};
    if (!listed)
        search_tree(&search, "");
    for (unsigned i = 0; listed && i < listed->len; i++) {
        const char *path = listed->pdata[i];
        if (g_str_has_suffix(path, ".py") && is_in_code_folder(&search, path, known))
            argv_add(search.files, path, NULL);
    }
    return finish(&search, limits);
}

static void add_module(Search *search, const char *root, const char *name, GHashTable *seen)
{
    if (!*name || !g_hash_table_add(seen, g_strdup(name)))
        return;
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *file = g_strconcat(path, ".py", NULL);
    if (exists(search, file, NULL, G_FILE_TEST_IS_REGULAR))
        argv_add(search->files, file, NULL);
    search_tree(search, path);
}

static void add_imports(Search *search, const char *file, const char *root, GHashTable *seen)
{
    g_autofree char *path = g_canonicalize_filename(file, search->folder), *text = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(path, &text, NULL, NULL))
        return;
    g_autoptr(GRegex) imports = g_regex_new("(?:^|;)[ \\t]*(?|from +(\\w+)|import +([\\w., ]+))",
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(imports, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *list = g_match_info_fetch(match, 1);
        g_auto(GStrv) modules = g_strsplit(list, ",", -1);
        for (char **module = modules; *module; module++)
            add_module(search, root, g_strdelimit(g_strchug(*module), ". ", '\0'), seen);
    }
}

GPtrArray *python_files_imported(const char *folder, const char *script, const char *root,
                                 GPtrArray *limits)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {folder, argv_new()};
    add_imports(&search, script, root, seen);
    for (unsigned i = 0; i < search.files->len && !is_full(&search); i++)
        add_imports(&search, search.files->pdata[i], root, seen);
    return finish(&search, limits);
}
