#include "launcher/sync/names.h"

#include "mpi-glue/allreduce/units.h"

enum {
    MAX_NAMED = 50,
};

void names_add(Names *names, const char *path, const char *remark)
{
    if (names->count++ >= MAX_NAMED)
        return;
    names->lines = names->lines ? g_string_append_c(names->lines, '\n') : g_string_new(NULL);
    g_autofree char *line = g_strdelimit(g_strdup(path), "\n", '?');
    g_string_append_printf(names->lines, "%s%s%s", line, remark ? ": " : "", remark ? remark : "");
}

void names_explain(const Names *names, Finding *finding)
{
    finding_explain(finding, "%s", names->lines->str);
    if (names->count > MAX_NAMED)
        finding_explain_more(finding, "and %u more", names->count - MAX_NAMED);
}

void names_clear(Names *names)
{
    if (names->lines)
        g_string_free(names->lines, TRUE);
    *names = (Names){0};
}

char *names_describe_files(unsigned count, guint64 bytes)
{
    return g_strdup_printf("%u file%s (%sB)", count, count == 1 ? "" : "s",
                           units_size((double)bytes).text);
}
