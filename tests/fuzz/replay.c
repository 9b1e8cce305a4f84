/* Runs a target on each file of a folder, in place of libFuzzer. */
#include "tests/fuzz/target.h"

int main(int argc, char **argv)
{
    g_assert(argc == 2);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_autoptr(GDir) folder = g_dir_open(argv[1], 0, NULL);
    unsigned count = 0;
    for (const char *name; (name = g_dir_read_name(folder)); count++) {
        g_autofree char *path = g_build_filename(argv[1], name, NULL), *bytes = NULL;
        size_t length = 0;
        g_print("%s\n", name);
        if (!g_file_get_contents(path, &bytes, &length, NULL))
            return 1;
        LLVMFuzzerTestOneInput((const uint8_t *)bytes, length);
    }
    return count == 0;
}
