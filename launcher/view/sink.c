#include "launcher/view/sink.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FULL_BYTES = 256 << 10,
};

typedef struct {
    GString *text; /* or, if it is NULL, the file */
    int file;
    size_t length;
} Piece;

struct Sink {
    int descriptor;
    char *name;
    GQueue pieces;
    size_t backlog;
    const void *open_line; /* its writer */
    bool is_terminal, writing, closed;
    int failure;
};

static struct {
    unsigned writing;
    GCond change;
    void (*on_change)(void *owner);
    void *owner;
} all;

Sink *sink_new(int descriptor, const char *name)
{
    Sink *sink = g_new(Sink, 1);
    *sink = (Sink){descriptor, g_strdup(name), .is_terminal = isatty(descriptor)};
    return sink;
}

Sink *sink_stdout(void)
{
    static Sink *sink;
    if (!sink)
        sink = sink_new(STDOUT_FILENO, "stdout");
    return sink;
}

static bool stderr_is_stdout(void)
{
    struct stat out, err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

Sink *sink_stderr(void)
{
    static Sink *sink;
    if (!sink)
        sink = stderr_is_stdout() ? sink_stdout() : sink_new(STDERR_FILENO, "stderr");
    return sink;
}

static int write_all(int descriptor, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(descriptor, bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){descriptor, POLLOUT}, 1, -1);
        else
            return errno;
    }
    return 0;
}

static int write_piece(int descriptor, const Piece *piece)
{
    if (piece->text)
        return write_all(descriptor, piece->text->str, piece->length);
    char chunk[1 << 16];
    int failure = 0;
    for (size_t done = 0; done < piece->length && !failure;) {
        ssize_t length =
            pread(piece->file, chunk, MIN(sizeof chunk, piece->length - done), (off_t)done);
        if (length <= 0)
            return EIO;
        failure = write_all(descriptor, chunk, (size_t)length);
        done += (size_t)length;
    }
    return failure;
}

static void free_piece(Piece *piece)
{
    if (piece->text)
        g_string_free(piece->text, TRUE);
    else
        close(piece->file);
    g_free(piece);
}

static void give_up(Sink *sink, int failure)
{
    sink->failure = failure;
    if (failure == EPIPE)
        return;
    g_autofree char *line =
        g_strdup_printf("gpurun: cannot write to %s, so the rest of it is lost: %s\n", sink->name,
                        g_strerror(failure));
    sink_write(sink_stderr(), sink, line, strlen(line));
}

static void free_if_done(Sink *sink)
{
    if (!sink->closed || sink->writing)
        return;
    close(sink->descriptor);
    g_free(sink->name);
    g_free(sink);
}

static void write_pieces(void *data)
{
    Sink *sink = data;
    for (Piece *piece; (piece = g_queue_pop_head(&sink->pieces));) {
        bool wanted = !sink->failure;
        task_step_aside();
        int failure = wanted ? write_piece(sink->descriptor, piece) : 0;
        task_step_back();
        bool was_full = sink_is_full(sink);
        sink->backlog -= piece->length;
        free_piece(piece);
        if (failure)
            give_up(sink, failure);
        if ((was_full || failure) && all.on_change)
            all.on_change(all.owner);
    }
    sink->writing = false;
    all.writing--;
    g_cond_broadcast(&all.change);
    free_if_done(sink);
}

static Piece *add_piece(Sink *sink, Piece piece)
{
    Piece *added = g_new(Piece, 1);
    *added = piece;
    g_queue_push_tail(&sink->pieces, added);
    sink->backlog += piece.length;
    if (!sink->writing) {
        sink->writing = true;
        all.writing++;
        task_start(write_pieces, sink);
    }
    return added;
}

static void add_text(Sink *sink, const char *bytes, size_t length)
{
    Piece *last = g_queue_peek_tail(&sink->pieces);
    if (!last || !last->text)
        last = add_piece(sink, (Piece){g_string_sized_new(length)});
    g_string_append_len(last->text, bytes, (gssize)length);
    last->length += length;
    sink->backlog += length;
}

static void take_line(Sink *sink, const void *writer)
{
    if (sink->open_line && sink->open_line != writer)
        add_text(sink, "\n", 1);
    sink->open_line = writer;
}

void sink_write(Sink *sink, const void *writer, const char *bytes, size_t length)
{
    if (length == 0 || sink->failure)
        return;
    take_line(sink, writer);
    add_text(sink, bytes, length);
    if (bytes[length - 1] == '\n')
        sink->open_line = NULL;
}

void sink_write_file(Sink *sink, const void *writer, int file, size_t length)
{
    take_line(sink, writer);
    add_piece(sink, (Piece){NULL, file, length});
}

void sink_close(Sink *sink)
{
    if (!sink)
        return;
    sink->closed = true;
    free_if_done(sink);
}

bool sink_has_open_line(const Sink *sink, const void *writer)
{
    return sink->open_line == writer;
}

bool sink_is_terminal(const Sink *sink)
{
    return sink->is_terminal;
}

bool sink_is_full(const Sink *sink)
{
    return sink->backlog >= FULL_BYTES;
}

int sink_failure(const Sink *sink)
{
    return sink->failure;
}

void sinks_watch(void (*on_change)(void *owner), void *owner)
{
    all.on_change = on_change;
    all.owner = owner;
}

bool sinks_drain(Deadline deadline)
{
    while (all.writing > 0 && task_wait(&all.change, deadline))
        continue;
    return all.writing == 0;
}
