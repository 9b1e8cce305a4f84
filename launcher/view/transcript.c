#include "launcher/view/transcript.h"

#include "launcher/node/wire.h"
#include "launcher/view/terminal.h"

#include <string.h>

enum {
    LAST_WORDS_BYTES = 8 << 10,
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
    transcript->last_words = g_string_new(NULL);
    transcript->last_heard = g_get_monotonic_time();
}

static void note_last_words(Transcript *transcript)
{
    const GString *errors = transcript->process->errors;
    GString *words = transcript->last_words;
    size_t length = MIN(errors->len - transcript->noted, LAST_WORDS_BYTES);
    g_string_append_len(words, errors->str + errors->len - length, (gssize)length);
    for (char *nul; (nul = memchr(words->str + words->len - length, '\0', length));)
        *nul = ' ';
    if (words->len > LAST_WORDS_BYTES)
        g_string_erase(words, 0, (gssize)words->len - LAST_WORDS_BYTES);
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
    if (track->lines)
        lines_add(track->lines, text->str, text->len);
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
    note_last_words(transcript);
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
    if (transcript->last_words)
        g_string_free(transcript->last_words, TRUE);
    *transcript = (Transcript){0};
}
