/* A host file that was saved from a spreadsheet: a row of headings, then a row for each host. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    COLUMN_HOST,
    COLUMN_SLOTS,
    COLUMN_MAX_SLOTS,
    COLUMN_USER,
    COLUMN_PORT,
    COLUMN_OTHER, /* is not read */
} ColumnKind;

/* All zeros stands for a file with no columns. */
typedef struct {
    char separator;
    unsigned count;
    unsigned place[COLUMN_OTHER]; /* of each kind, from 1; 0 if there is none */
} Columns;

/* Whether the line is a row of headings, and not hosts. The rest of the file may decide that. */
bool columns_is_header(const char *line, const char *rest, bool is_first);
/* Reads such a line. A lone heading leaves the columns as they are. */
bool columns_read_header(Columns *columns, const char *line, GError **error);

/* A row as a line of an ordinary host file. */
char *columns_to_entry(const Columns *columns, const char *row, GError **error);
