#include "hostfile/columns.h"

#include "base/argv.h"
#include "base/text.h"
#include "hostfile/words.h"

#include <string.h>

enum {
    MAX_ROW_BYTES = 64 << 10,
};

/* As plain_heading() gives them. docs/hosts.md lists the main ones. */
static const char *const headings[] = {
    [COLUMN_HOST] = "host hosts hostname hostnames hostlist hostip node nodes nodename nodenames "
                    "nodelist server servers servername machine machines machinename name ip "
                    "ipaddress address fqdn",
    [COLUMN_SLOTS] = "slot slots nslots numslots slotcount gpu gpus ngpu ngpus numgpu numgpus "
                     "gpucount gpuscount noofgpus numberofgpus gpuspernode gpusperhost count np "
                     "nproc nprocs nprocpernode procs processes ranks",
    [COLUMN_MAX_SLOTS] = "maxslots",
    [COLUMN_USER] = "user username sshuser",
    [COLUMN_PORT] = "port sshport",
    [COLUMN_OTHER] = "note notes comment comments description location",
};

/* Headings that people also give to machines. */
static const char usual_host_names[] = "host node server machine gpu";

static char *plain_heading(const char *cell)
{
    GString *heading = g_string_new(NULL);
    for (const char *c = cell; *c; c++) {
        if (!strchr(" _-.", *c))
            g_string_append_c(heading, g_ascii_tolower(*c));
    }
    return g_string_free(heading, FALSE);
}

static bool find_kind(const char *cell, ColumnKind *kind)
{
    g_autofree char *heading = plain_heading(cell);
    for (*kind = 0; *kind < COLUMN_OTHER; ++*kind) {
        if (word_matches(heading, headings[*kind]))
            return true;
    }
    return word_matches(heading, headings[COLUMN_OTHER]);
}

/* Quotes and a range's brackets keep a cell together. The cells come without quotes. */
static char **split_row(const char *row, char separator)
{
    GPtrArray *cells = argv_new();
    g_autoptr(GString) cell = g_string_new(NULL);
    bool in_quotes = false, in_range = false;
    for (const char *c = row;; c++) {
        in_quotes ^= *c == '"';
        in_range = *c == '[' ? !in_quotes : in_range && *c != ']';
        bool parts = *c == separator || (separator == ' ' && *c == '\t');
        if (*c && (!parts || in_quotes || in_range)) {
            g_string_append_len(cell, c, *c != '"');
            continue;
        }
        if (cell->len > 0 || separator != ' ')
            g_ptr_array_add(cells, text_trim(cell->str, cell->len));
        g_string_truncate(cell, 0);
        if (!*c)
            return argv_finish(cells);
    }
}

static char **split_header(const char *line, char *separator)
{
    g_autofree char *text = text_trim(line, words_comment_start(line));
    const char *found = strpbrk(text, ",;\t|");
    ColumnKind kind;
    *separator = (char)(found ? *found : find_kind(text, &kind) ? ',' : ' ');
    g_autofree char *row = g_strndup(line, words_comment_start(line));
    return split_row(row, *separator);
}

static bool has_number(char **cells)
{
    for (; *cells; cells++) {
        if (text_is_made_of(*cells, G_CSET_DIGITS))
            return true;
    }
    return false;
}

/* NULL if only blanks and comments are left. */
static char **split_next_row(const char *rest, char separator)
{
    bool after_comma;
    g_autofree char *word = words_next(&(const char *){rest}, &after_comma);
    while (word) {
        g_autofree char *line = text_next_line(&rest);
        g_autofree char *row = g_strndup(line, MIN(words_comment_start(line), MAX_ROW_BYTES));
        g_autofree char *first = words_next(&(const char *){row}, &after_comma);
        if (first || !*rest)
            return split_row(row, separator);
    }
    return NULL;
}

/* A PBS node file repeats a name for each slot. */
static bool is_lone_heading(const char *cell, char **next_row)
{
    ColumnKind kind;
    return next_row && find_kind(cell, &kind) && kind == COLUMN_HOST &&
           !g_str_equal(cell, next_row[0]) && !word_matches(cell, "node server machine");
}

bool columns_is_header(const char *line, const char *rest, bool is_first)
{
    if (strlen(line) > MAX_ROW_BYTES)
        return false;
    char separator;
    g_auto(GStrv) cells = split_header(line, &separator);
    unsigned filled = 0, known = 0;
    bool is_sure = false, has_digits = false;
    const char *last = NULL;
    for (char **cell = cells; *cell; cell++) {
        ColumnKind kind;
        if (!**cell)
            continue;
        if (strpbrk(*cell, ":=@["))
            return false;
        bool is_known = find_kind(*cell, &kind);
        last = *cell;
        filled++;
        known += is_known;
        is_sure = is_sure || (is_known && !word_matches(*cell, usual_host_names));
        has_digits = has_digits || strpbrk(*cell, G_CSET_DIGITS);
    }
    if (known == 0 || has_number(cells) || (has_digits && known == 1) ||
        (separator == ' ' && known < filled))
        return false;
    g_auto(GStrv) next_row = split_next_row(rest, separator);
    if (filled == 1)
        return is_first && is_lone_heading(last, next_row);
    return is_sure || (next_row && has_number(next_row));
}

bool columns_read_header(Columns *columns, const char *line, GError **error)
{
    Columns found = {0};
    g_auto(GStrv) cells = split_header(line, &found.separator);
    unsigned filled = 0;
    for (; cells[found.count]; found.count++) {
        const char *cell = cells[found.count];
        ColumnKind kind;
        filled += *cell != '\0';
        if (!find_kind(cell, &kind) || kind == COLUMN_OTHER)
            continue;
        if (!found.place[kind])
            found.place[kind] = found.count + 1;
        else if (kind != COLUMN_HOST) /* a name and an address lead to the same host */
            return input_error_about(
                error, cell, "means the same as the heading of column %u; rename one of them",
                found.place[kind]);
    }
    if (!found.place[COLUMN_HOST])
        return input_error(error, "the line is a header, but no column has the heading 'host'");
    if (filled > 1)
        *columns = found;
    return filled > 1 || !g_str_equal(cells[found.place[COLUMN_HOST] - 1], "host") ||
           input_error(error, "'host' may be a heading or a host; put '#' before a heading, or "
                              "give the host its slots");
}

static bool check_row(const Columns *columns, const char *row, char **cells, GError **error)
{
    bool has_slots = columns->place[COLUMN_SLOTS] || columns->place[COLUMN_MAX_SLOTS];
    for (unsigned place = 1; cells[place - 1]; place++) {
        const char *cell = cells[place - 1];
        if (place > columns->count && *cell && !row[words_comment_start(row)])
            return input_error_about(error, cell, "is in column %u, which has no heading", place);
        if (place == columns->place[COLUMN_HOST] && g_ascii_strcasecmp(cell, "total") == 0)
            return input_error_about(error, cell, "is not a host; put '#' before a row of sums");
        if (place == columns->place[COLUMN_HOST] && strchr(cell, ',') && !strchr(cell, '['))
            return input_error_about(error, cell, "is more than one host; give each its own row");
        if (place == columns->place[COLUMN_SLOTS] && *cell == '#' && g_ascii_isupper(cell[1]))
            return input_error_about(error, cell, "is a spreadsheet's error, not a slot count");
        /* A count under a heading that we do not know must not be dropped in silence. */
        if (!has_slots && place > columns->place[COLUMN_HOST] &&
            place != columns->place[COLUMN_PORT] && text_is_made_of(cell, G_CSET_DIGITS))
            return input_error_about(error, cell,
                                     "may be a slot count, but no column has the heading 'slots'; "
                                     "rename or delete column %u",
                                     place);
    }
    return true;
}

char *columns_to_entry(const Columns *columns, const char *row, GError **error)
{
    static const char *const prefixes[] = {[COLUMN_HOST] = "",
                                           [COLUMN_SLOTS] = " slots=",
                                           [COLUMN_MAX_SLOTS] = " max_slots=",
                                           [COLUMN_USER] = " user=",
                                           [COLUMN_PORT] = " port="};
    if (columns->count == 0)
        return g_strdup(row);
    if (strlen(row) > MAX_ROW_BYTES) {
        input_error(error, "the row is too long; the limit is %d KiB", MAX_ROW_BYTES >> 10);
        return NULL;
    }
    g_auto(GStrv) cells = split_row(row, columns->separator);
    if (!cells[0] || (*cells[0] && words_comment_start(cells[0]) == 0))
        return g_strdup("");
    if (!check_row(columns, row, cells, error))
        return NULL;
    GString *entry = g_string_new(NULL);
    unsigned count = g_strv_length(cells);
    for (ColumnKind kind = 0; kind < COLUMN_OTHER; kind++) {
        unsigned place = columns->place[kind];
        if (place && place <= count && words_comment_start(cells[place - 1]) > 0)
            g_string_append_printf(entry, "%s%s", prefixes[kind], cells[place - 1]);
    }
    return g_string_free(entry, FALSE);
}
