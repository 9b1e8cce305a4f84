#include "launcher/view/transcript.h"

#include "launcher/node/wire.h"
#include "launcher/view/terminal.h"

#include <string.h>

enum {
    ERROR_TAIL_BYTES = 8 << 10,
};

void track_show(Track *track, Sink *console, const LineStyle *style)
{
    track->console = console;
    track->lines = lines_new(console, style);
}

void track_hide(Track *track)
{
    lines_free(g_steal_pointer(&track->lines));
    track->console = NULL;
}

unsigned long transcript_terminal_size(const Transcript *transcript)
{
    const Lines *lines = transcript->output.lines;
    struct winsize size = terminal_size(lines ? lines_prefix_width(lines) : 0);
    return WIRE_SIZE(size.ws_row, size.ws_col);
}

void transcript_start(Transcript *transcript, Stream *process)
{
    transcript->process = process;
    transcript->error_tail = g_string_new(NULL);
    transcript->last_heard = g_get_monotonic_time();
}

static void note_error_tail(Transcript *transcript)
{
    const GString *errors = transcript->process->errors;
    GString *tail = transcript->error_tail;
    size_t length = MIN(errors->len - transcript->noted, ERROR_TAIL_BYTES);
    g_string_append_len(tail, errors->str + errors->len - length, (gssize)length);
    for (char *nul; (nul = memchr(tail->str + tail->len - length, '\0', length));)
        *nul = ' ';
    if (tail->len > ERROR_TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)tail->len - ERROR_TAIL_BYTES);
}

static bool make_room(const Track *track)
{
    if (track->file && sink_is_full(track->file, NULL))
        return false;
    if (track->lines)
        return lines_make_room(track->lines);
    return !track->console || !sink_is_full(track->console, NULL);
}

static bool pass(Track *track, Stream *process, GString *text)
{
    if (text->len == 0 || !make_room(track))
        return false;
    g_autoptr(GString) edited = track->edit ? track->edit(track->owner, text) : NULL;
    const GString *shown = edited ? edited : text;
    if (track->lines)
        lines_add(track->lines, shown->str, shown->len);
    if (track->divert)
        track->divert(track->owner, text->str, text->len);
    if (track->file)
        sink_write(track->file, NULL, text->str, text->len);
    stream_consume(process, text, text->len);
    return true;
}

bool transcript_advance(Transcript *transcript)
{
    Stream *process = transcript->process;
    if (!process)
        return false;
    note_error_tail(transcript);
    bool moved = pass(&transcript->output, process, process->output);
    moved = pass(&transcript->errors, process, process->errors) || moved;
    transcript->noted = process->errors->len;
    if (moved)
        transcript->last_heard = g_get_monotonic_time();
    if (transcript_is_complete(transcript)) {
        track_hide(&transcript->output);
        track_hide(&transcript->errors);
    }
    return moved;
}

bool transcript_is_held_up(const Transcript *transcript)
{
    const Stream *process = transcript->process;
    return process && process->output->len + process->errors->len > 0;
}

bool transcript_is_complete(const Transcript *transcript)
{
    return !transcript->process ||
           (transcript->process->ended && !transcript_is_held_up(transcript));
}

static void clear_track(Track *track)
{
    track_hide(track);
    sink_close(track->file);
}

void transcript_clear(Transcript *transcript)
{
    clear_track(&transcript->output);
    clear_track(&transcript->errors);
    stream_close(transcript->process);
    if (transcript->error_tail)
        g_string_free(transcript->error_tail, TRUE);
    *transcript = (Transcript){0};
}
