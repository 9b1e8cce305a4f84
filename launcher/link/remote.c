#include "launcher/link/remote.h"

#include <string.h>

enum {
    MAX_OUTPUT = 4 << 20,
};

static Stream *collect(Node *node, const Spawn *spawn)
{
    Stream *stream = node_spawn(node, spawn);
    node_widen(stream, MAX_OUTPUT);
    return stream;
}

Stream *remote_run(Node *node, char **argv, char **environment)
{
    return collect(node, &(Spawn){argv, environment});
}

Stream *remote_applet(Node *node, const char *name, char **arguments, const char *folder)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, "gpurun-node");
    g_ptr_array_add(argv, (char *)name);
    for (; arguments && *arguments; arguments++)
        g_ptr_array_add(argv, *arguments);
    g_ptr_array_add(argv, NULL);
    return collect(node, &(Spawn){(char **)argv->pdata, NULL, folder, SPAWN_SELF | SPAWN_INPUT});
}

Stream *remote_write(Node *node, const char *path, const char *bytes, size_t length)
{
    g_autofree char *size = g_strdup_printf("%zu", length);
    Stream *stream = remote_applet(node, "write", WORDS(path, size), NULL);
    stream_write(stream, bytes, length);
    node_tell_about(stream, WIRE_END_INPUT, 0);
    return stream;
}

PathFact *remote_wait_stat(Stream *stat, unsigned path_count, Deadline deadline)
{
    if (!stream_wait_end(stat, deadline))
        return NULL;
    g_autofree PathFact *facts = g_new(PathFact, path_count + 1);
    const char *line = stat->output->str;
    for (unsigned i = 0; i < path_count; i++) {
        const char *end = strchr(line, '\n');
        if (!end)
            return NULL;
        facts[i] = (PathFact){line[0], g_ascii_strtoll(line + 1, NULL, 10)};
        line = end + 1;
    }
    return g_steal_pointer(&facts);
}
