#include "launcher/view/writer.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    MAX_THREADS = 16, /* of a pool: this many files must be stuck before another one waits */
    FULL_BYTES = 256 << 10,
    MAX_WRITE_BYTES = 64 << 10,
};

typedef struct {
    GQueue ready; /* Writers that have work and no thread */
    unsigned threads, free_threads;
    GCond work;
} Pool;

struct Writer {
    int descriptor;
    char *name;
    WriterNews *on_news;
    GString *pending; /* NULL, or what no thread has taken yet */
    size_t backlog;
    bool is_busy, is_closed;
    int failure;
};

/* No number of stuck files may keep stdout and stderr waiting. */
static Pool standard_pool, file_pool;
static unsigned busy_count;
static GCond all_written;
static size_t total_backlog, extra_room;

size_t writers_full_bytes(void)
{
    return FULL_BYTES + extra_room;
}

void writers_set_extra_room(size_t bytes)
{
    extra_room = bytes;
}

Writer *writer_new(int descriptor, const char *name, WriterNews *on_news)
{
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){descriptor, g_strdup(name), on_news};
    return writer;
}

static ssize_t write_some(int descriptor, const char *bytes, size_t length)
{
    task_step_aside();
    ssize_t written;
    while ((written = write(descriptor, bytes, MIN(length, MAX_WRITE_BYTES))) < 0 &&
           errno == EAGAIN)
        poll(&(struct pollfd){descriptor, POLLOUT}, 1, -1);
    task_step_back();
    return written;
}

static void fail(Writer *writer, int failure)
{
    writer->failure = failure;
    total_backlog -= writer->backlog;
    writer->backlog = 0;
    if (writer->pending)
        g_string_free(g_steal_pointer(&writer->pending), TRUE);
    writer->on_news(writer->name, failure);
}

static void write_pending(Writer *writer)
{
    g_autoptr(GString) text = g_steal_pointer(&writer->pending);
    for (size_t done = 0; text && done < text->len;) {
        ssize_t written = write_some(writer->descriptor, text->str + done, text->len - done);
        if (written < 0) {
            fail(writer, errno);
            return;
        }
        bool was_full = writer->backlog >= writers_full_bytes();
        done += (size_t)written;
        writer->backlog -= (size_t)written;
        total_backlog -= (size_t)written;
        if (was_full && writer->backlog < writers_full_bytes())
            writer->on_news(writer->name, 0);
    }
}

/* NFS writes a file as it is closed, so that too can be slow, or fail. */
static void close_and_free(Writer *writer)
{
    task_step_aside();
    int result = close(writer->descriptor);
    task_step_back();
    if (result != 0 && !writer->failure)
        fail(writer, errno);
    g_free(writer->name);
    g_free(writer);
}

static void serve_one(Pool *pool, Writer *writer)
{
    write_pending(writer);
    if (writer->pending) {
        g_queue_push_tail(&pool->ready, writer);
        return;
    }
    if (writer->is_closed)
        close_and_free(writer);
    else
        writer->is_busy = false;
    if (--busy_count == 0)
        g_cond_broadcast(&all_written);
}

static void *serve(void *data)
{
    Pool *pool = data;
    task_step_back();
    for (;;) {
        while (pool->ready.length == 0)
            task_wait(&pool->work, DEADLINE_NEVER);
        pool->free_threads--;
        serve_one(pool, g_queue_pop_head(&pool->ready));
        pool->free_threads++;
    }
    return NULL;
}

static void schedule(Writer *writer)
{
    if (writer->is_busy)
        return;
    writer->is_busy = true;
    busy_count++;
    Pool *pool = writer->descriptor <= STDERR_FILENO ? &standard_pool : &file_pool;
    g_queue_push_tail(&pool->ready, writer);
    if (pool->ready.length > pool->free_threads && pool->threads < MAX_THREADS) {
        pool->threads++;
        pool->free_threads++;
        g_thread_unref(g_thread_new("writer", serve, pool));
    }
    g_cond_signal(&pool->work);
}

void writer_add(Writer *writer, const char *bytes, size_t length)
{
    if (length == 0 || writer->failure)
        return;
    if (!writer->pending)
        writer->pending = g_string_sized_new(length);
    g_string_append_len(writer->pending, bytes, (gssize)length);
    writer->backlog += length;
    total_backlog += length;
    schedule(writer);
}

void writer_close(Writer *writer)
{
    writer->is_closed = true;
    schedule(writer);
}

size_t writer_backlog(const Writer *writer)
{
    return writer->backlog;
}

size_t writers_backlog(void)
{
    return total_backlog;
}

int writer_failure(const Writer *writer)
{
    return writer->failure;
}

bool writers_drain(Deadline deadline)
{
    while (busy_count > 0 && task_wait(&all_written, deadline))
        continue;
    return busy_count == 0;
}
