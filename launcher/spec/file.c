#include "launcher/spec/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char *read_text(int fd, size_t max_kib, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    char block[16384];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) != 0;) {
        if (count < 0) {
            input_error(error, "cannot read the file: %s", g_strerror(errno));
            return NULL;
        }
        g_string_append_len(bytes, block, count);
        if (bytes->len > max_kib * 1024) {
            g_autofree char *limit = g_format_size_full(max_kib * 1024, G_FORMAT_SIZE_IEC_UNITS);
            input_error(error, "the file is too large; the limit is %s", limit);
            return NULL;
        }
    }
    return text_from_bytes(bytes->str, bytes->len, error);
}

char *file_read_open(int fd, const char *path, size_t max_kib, GError **error)
{
    char *text = read_text(fd, max_kib, error);
    if (!text)
        input_error_locate(error, path, 0);
    return text;
}

char *file_read(const char *path, size_t max_kib, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        input_error(error, "%s: cannot read the file: %s", path, g_strerror(errno));
        return NULL;
    }
    char *text = file_read_open(fd, path, max_kib, error);
    close(fd);
    return text;
}

char *file_resolve(const char *path, const char *named_in)
{
    if (path[0] == '~' && (path[1] == '/' || !path[1]))
        return g_strconcat(g_get_home_dir(), path + 1, NULL);
    if (!named_in || g_path_is_absolute(path) || g_str_equal(path, "-"))
        return g_strdup(path);
    g_autofree char *relative_folder = g_path_get_dirname(named_in);
    g_autofree char *folder = g_canonicalize_filename(relative_folder, NULL);
    return g_build_filename(folder, g_str_equal(path, ".") ? NULL : path, NULL);
}
