#include "launcher/view/lines.h"

#include <glib/gstdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_HELD_BYTES = 256 << 10,
    TIMESTAMP_WIDTH = 24,
    UNFINISHED_MILLISECONDS = 100,
};

struct Lines {
    Sink *sink;
    LineStyle style; /* its tag is our copy */

    /* The unfinished line: first what is in the spill file, then what is held. Waiting for its end
     * while other ranks are held back could deadlock the job. */
    int spill;
    size_t spilled;
    GString *held;
    guint timer;

    char last_shown;
    bool is_bar; /* this line has had a \r */
};

Lines *lines_new(Sink *sink, const LineStyle *style)
{
    Lines *lines = g_new(Lines, 1);
    *lines = (Lines){sink, *style, .spill = -1, .held = g_string_new(NULL), .last_shown = '\n'};
    lines->style.tag = g_strdup(style->tag);
    return lines;
}

static void put(Lines *lines, const char *bytes, size_t length)
{
    sink_write(lines->sink, lines, bytes, length);
}

unsigned lines_prefix_width(const Lines *lines)
{
    unsigned tag = (unsigned)strlen(lines->style.tag);
    return lines->style.timestamps ? TIMESTAMP_WIDTH + MAX(tag, 1) : tag;
}

static void put_prefix(Lines *lines)
{
    if (lines->style.timestamps) {
        char text[32];
        time_t now = time(NULL);
        struct tm local;
        put(lines, text,
            strftime(text, sizeof text, "%a %b %e %H:%M:%S %Y", localtime_r(&now, &local)));
        if (!*lines->style.tag)
            put(lines, " ", 1);
    }
    put(lines, lines->style.tag, strlen(lines->style.tag));
}

/* Shows what has been kept back, and then these bytes. */
static void show(Lines *lines, const char *bytes, size_t length)
{
    GString *held = lines->held;
    size_t total = lines->spilled + held->len + length;
    if (total == 0)
        return;
    char last = length ? bytes[length - 1] : held->len ? held->str[held->len - 1] : ' ';
    bool is_open = sink_has_open_line(lines->sink, lines);
    if (lines->style.noise && total == length &&
        memmem(bytes, length, lines->style.noise, strlen(lines->style.noise)))
        return;
    /* A bar that starts with \r has nothing to go back over on a new line. */
    if (total == 1 && last == '\r' && !is_open && *lines->style.tag) {
        lines->is_bar = true;
        return;
    }
    bool only_ends_line = total == 1 && last == '\n' && lines->last_shown != '\n';
    if (!only_ends_line && (!is_open || lines->last_shown == '\r'))
        put_prefix(lines);
    if (lines->spill >= 0)
        sink_write_file(lines->sink, lines, lines->spill, lines->spilled);
    put(lines, held->str, held->len);
    /* Another writer may have ended the line for us. */
    if (is_open || !only_ends_line)
        put(lines, bytes, length);
    g_string_truncate(held, 0);
    lines->spill = -1;
    lines->spilled = 0;
    lines->last_shown = last;
    lines->is_bar = last == '\r' || (lines->is_bar && last != '\n');
    g_clear_handle_id(&lines->timer, g_source_remove);
}

static gboolean show_unfinished(void *data)
{
    Lines *lines = data;
    lines->timer = 0;
    show(lines, NULL, 0);
    return G_SOURCE_REMOVE;
}

/* What the disk does not take stays in memory. */
static void spill(Lines *lines)
{
    g_autofree char *path = NULL;
    if (lines->spill < 0 &&
        (lines->spill = g_file_open_tmp("gpurun-line-XXXXXX", &path, NULL)) >= 0)
        g_unlink(path);
    ssize_t written = write(lines->spill, lines->held->str, lines->held->len);
    if (written > 0) {
        lines->spilled += (size_t)written;
        g_string_erase(lines->held, 0, written);
    }
}

void lines_add(Lines *lines, const char *bytes, size_t length)
{
    for (const char *end = bytes + length, *newline = NULL; bytes < end;) {
        if (!newline || newline < bytes)
            newline = memchr(bytes, '\n', (size_t)(end - bytes));
        newline = newline ? newline : end;
        const char *carriage = memchr(bytes, '\r', (size_t)(newline - bytes));
        const char *stop =
            carriage && (carriage + 1 < newline || newline == end) ? carriage : newline;
        if (stop == end) {
            g_string_append_len(lines->held, bytes, end - bytes);
            break;
        }
        show(lines, bytes, (size_t)(stop + 1 - bytes));
        bytes = stop + 1;
    }
    if (lines->held->len > MAX_HELD_BYTES)
        spill(lines);
    if (lines->held->len > 0 && (lines->is_bar || lines->style.prompts) && !lines->timer)
        lines->timer = g_timeout_add(UNFINISHED_MILLISECONDS, show_unfinished, lines);
}

void lines_free(Lines *lines)
{
    if (!lines)
        return;
    show(lines, NULL, 0);
    /* Untagged output stays as it was written, to the last byte. */
    if (*lines->style.tag && sink_has_open_line(lines->sink, lines))
        put(lines, "\n", 1);
    g_clear_handle_id(&lines->timer, g_source_remove);
    g_string_free(lines->held, TRUE);
    g_free((char *)lines->style.tag);
    g_free(lines);
}
