#include "launcher/view/process_output.h"

#include "launcher/node/wire.h"
#include "launcher/view/terminal.h"

#include <string.h>

enum {
    ERROR_TAIL_BYTES = 8 << 10,
};

void destination_show(Destination *destination, Sink *console, const LineStyle *style)
{
    destination->console = console;
    destination->lines = lines_new(console, style);
}

void destination_hide(Destination *destination)
{
    lines_free(g_steal_pointer(&destination->lines));
    destination->console = NULL;
}

unsigned long process_output_terminal_size(const ProcessOutput *output)
{
    const Lines *lines = output->out.lines;
    struct winsize size = terminal_size(lines ? lines_prefix_width(lines) : 0);
    return WIRE_SIZE(size.ws_row, size.ws_col);
}

void process_output_start(ProcessOutput *output, Stream *process)
{
    output->process = process;
    output->error_tail = g_string_new(NULL);
    output->last_time = g_get_monotonic_time();
}

static void note_error_tail(ProcessOutput *output)
{
    const GString *errors = output->process->errors;
    GString *tail = output->error_tail;
    size_t length = MIN(errors->len - output->noted, ERROR_TAIL_BYTES);
    g_string_append_len(tail, errors->str + errors->len - length, (gssize)length);
    for (char *c = tail->str + tail->len - length; (c += strlen(c)) < tail->str + tail->len;)
        *c = ' ';
    if (tail->len > ERROR_TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)tail->len - ERROR_TAIL_BYTES);
}

static bool make_room(const Destination *destination)
{
    if (destination->file && sink_is_full(destination->file, NULL))
        return false;
    if (destination->lines)
        return lines_make_room(destination->lines);
    return !destination->console || !sink_is_full(destination->console, NULL);
}

static bool pass(Destination *destination, Stream *process, GString *text)
{
    if (text->len == 0 || !make_room(destination))
        return false;
    g_autoptr(GString) edited =
        destination->edit ? destination->edit(destination->owner, text) : NULL;
    const GString *shown = edited ? edited : text;
    if (destination->lines)
        lines_add(destination->lines, shown->str, shown->len);
    if (destination->copy_to)
        destination->copy_to(destination->owner, text->str, text->len);
    if (destination->file)
        sink_write(destination->file, NULL, text->str, text->len);
    stream_consume(process, text, text->len);
    return true;
}

bool process_output_advance(ProcessOutput *output)
{
    Stream *process = output->process;
    if (!process)
        return false;
    note_error_tail(output);
    bool moved = pass(&output->out, process, process->output);
    moved = pass(&output->err, process, process->errors) || moved;
    output->noted = process->errors->len;
    if (moved)
        output->last_time = g_get_monotonic_time();
    if (process_output_is_complete(output)) {
        destination_hide(&output->out);
        destination_hide(&output->err);
    }
    return moved;
}

bool process_output_is_held_up(const ProcessOutput *output)
{
    const Stream *process = output->process;
    return process && process->output->len + process->errors->len > 0;
}

bool process_output_is_complete(const ProcessOutput *output)
{
    return !output->process || (output->process->ended && !process_output_is_held_up(output));
}

static void clear_destination(Destination *destination)
{
    destination_hide(destination);
    sink_close(destination->file);
}

void process_output_clear(ProcessOutput *output)
{
    clear_destination(&output->out);
    clear_destination(&output->err);
    stream_close(output->process);
    if (output->error_tail)
        g_string_free(output->error_tail, TRUE);
    *output = (ProcessOutput){0};
}
