#include "launcher/view/table.h"

#include "base/printable.h"

#include <glib.h>

enum {
    MAX_COLUMNS = 16,
    GAP = 2,
};

char *table_align(const char *text)
{
    g_auto(GStrv) rows = g_strsplit(text, "\n", -1);
    long widths[MAX_COLUMNS] = {0};
    g_autoptr(GPtrArray) table = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (char **row = rows; *row; row++) {
        char **cells = g_strsplit(*row, "\t", MAX_COLUMNS);
        for (unsigned column = 0; cells[column]; column++) {
            g_autofree char *raw = cells[column];
            cells[column] = printable(raw, "");
            widths[column] = MAX(widths[column], g_utf8_strlen(cells[column], -1));
        }
        g_ptr_array_add(table, cells);
    }
    GString *aligned = g_string_new(NULL);
    for (unsigned i = 0; i < table->len; i++) {
        char **cells = table->pdata[i];
        for (unsigned column = 0; cells[column]; column++) {
            long padding =
                cells[column + 1] ? widths[column] + GAP - g_utf8_strlen(cells[column], -1) : 0;
            g_string_append_printf(aligned, "%s%*s", cells[column], (int)padding, "");
        }
        g_string_append_c(aligned, '\n');
    }
    return g_string_free(aligned, FALSE);
}
