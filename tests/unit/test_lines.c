/* Lines, sinks and their writers, on real files. */
#include "launcher/view/lines.h"
#include "tests/unit/harness.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE = 64 << 10,
    PIECES_PAST_LIMIT = 130,
};

static Sink *open_sink(const char *path)
{
    return sink_new(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), path);
}

/* The file, with each long run of a letter as "a*PIECES". */
static const char *close_and_read(Sink *sink, const char *path)
{
    sink_close(sink);
    CU_ASSERT(sinks_drain(deadline_after(60)));
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    GString *brief = g_string_new(NULL);
    for (const char *c = text; *c;) {
        size_t run = strspn(c, (char[]){*c, '\0'});
        if (run < PIECE)
            g_string_append_len(brief, c, (gssize)run);
        else
            g_string_append_printf(brief, "%c*%g", *c, (double)run / PIECE);
        c += run;
    }
    return test_keep(g_string_free(brief, FALSE));
}

static bool add(Lines *lines, const char *text)
{
    sinks_drain(DEADLINE_NEVER);
    if (!lines_make_room(lines))
        return false;
    lines_add(lines, text, strlen(text));
    return true;
}

/* Returns how many pieces were taken. */
static unsigned add_pieces(Lines *lines, char letter, unsigned count)
{
    g_autofree char *piece = g_strnfill(PIECE, letter);
    unsigned taken = 0;
    while (taken < count && add(lines, piece))
        taken++;
    return taken;
}

static void very_long_lines_take_turns_and_stay_whole(void)
{
    task_step_back();
    Sink *sink = open_sink("out");
    Lines *a = lines_new(sink, &(LineStyle){"A:"}), *b = lines_new(sink, &(LineStyle){"B:"}),
          *c = lines_new(sink, &(LineStyle){"C:"});
    ASSERT_NUMBER(add_pieces(a, 'a', PIECES_PAST_LIMIT), PIECES_PAST_LIMIT);
    ASSERT_NUMBER(add_pieces(b, 'b', PIECES_PAST_LIMIT), PIECES_PAST_LIMIT - 1);
    CU_ASSERT(add(c, "one\ntwo"));
    lines_free(c);
    ASSERT_NUMBER(add_pieces(a, 'a', 1), 1);
    CU_ASSERT(add(a, "\nnext\n"));
    ASSERT_NUMBER(add_pieces(b, 'b', 2), 2);
    lines_free(b);
    lines_free(a);
    ASSERT_TEXT(close_and_read(sink, "out"), "A:a*131\nC:one\nC:two\nA:next\nB:b*131\n");
    task_step_aside();
}

static void a_line_that_keeps_others_waiting_is_split(void)
{
    task_step_back();
    Sink *sink = open_sink("out");
    Lines *a = lines_new(sink, &(LineStyle){"A:"}), *b = lines_new(sink, &(LineStyle){"B:"});
    add_pieces(a, 'a', PIECES_PAST_LIMIT);
    unsigned taken = add_pieces(b, 'b', PIECES_PAST_LIMIT);
    while (sink_expiries(sink) == 0)
        g_main_context_iteration(NULL, TRUE);
    ASSERT_NUMBER(taken + add_pieces(b, 'b', 1), PIECES_PAST_LIMIT);
    ASSERT_NUMBER(add_pieces(a, 'a', 2), 2);
    CU_ASSERT(add(b, "\nnext\n"));
    lines_free(a);
    lines_free(b);
    ASSERT_TEXT(close_and_read(sink, "out"), "A:a*130\nB:b*130\nA:a*2\nB:next\n");
    task_step_aside();
}

static void many_unfinished_lines_share_one_limit(void)
{
    task_step_back();
    Sink *sink = open_sink("/dev/null");
    Lines *lines[12];
    unsigned held = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        lines[i] = lines_new(sink, &(LineStyle){""});
        unsigned taken = add_pieces(lines[i], 'a', i == 0 ? PIECES_PAST_LIMIT : 100);
        CU_ASSERT(taken > 4);
        held += i > 0 ? taken : 0;
    }
    /* 32 MiB, and then 256 KiB and a piece for each of the last five. */
    ASSERT_NUMBER(held, 513 + 5 * 5);
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        lines_free(lines[i]);
    sink_close(sink);
    sinks_drain(DEADLINE_NEVER);
    task_step_aside();
}

static void add_thread_ids(GHashTable *ids)
{
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    for (const char *id; (id = g_dir_read_name(threads));)
        g_hash_table_add(ids, g_strdup(id));
}

static void a_few_threads_serve_every_burst_and_file(void)
{
    task_step_back();
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Sink *sinks[200];
    for (size_t i = 0; i < G_N_ELEMENTS(sinks); i++)
        sinks[i] = open_sink(test_keep(g_strdup_printf("%zu", i)));
    for (const char *burst = "abc"; *burst; burst++) {
        for (size_t i = 0; i < G_N_ELEMENTS(sinks); i++)
            sink_write(sinks[i], NULL, burst, 1);
        add_thread_ids(ids);
        sinks_drain(DEADLINE_NEVER);
    }
    CU_ASSERT(g_hash_table_size(ids) <= 20);
    for (size_t i = 0; i < G_N_ELEMENTS(sinks); i++)
        ASSERT_TEXT(close_and_read(sinks[i], test_keep(g_strdup_printf("%zu", i))), "abc");
    task_step_aside();
}

static void a_stuck_file_holds_up_no_other(void)
{
    task_step_back();
    int ends[2];
    CU_ASSERT_FATAL(pipe(ends) == 0);
    Sink *stuck = sink_new(ends[1], "pipe"), *other = open_sink("out");
    const char *text = test_keep(g_strnfill(4 << 20, 'a'));
    sink_write(stuck, NULL, text, strlen(text));
    sink_write(other, NULL, text, strlen(text));
    struct stat status = {0};
    for (int i = 0; i < 6000 && stat("out", &status) == 0 && status.st_size < 4 << 20; i++)
        task_sleep(0.01);
    ASSERT_NUMBER((double)status.st_size, 4 << 20);
    CU_ASSERT(sink_is_full(stuck, NULL));
    sink_close(stuck);
    sink_close(other);

    task_step_aside();
    size_t total = 0;
    char piece[PIECE];
    for (ssize_t length; (length = read(ends[0], piece, sizeof piece)) > 0;)
        total += (size_t)length;
    ASSERT_NUMBER((double)total, 4 << 20);
    close(ends[0]);
}

TESTS(TEST(very_long_lines_take_turns_and_stay_whole),
      TEST(a_line_that_keeps_others_waiting_is_split), TEST(many_unfinished_lines_share_one_limit),
      TEST(a_few_threads_serve_every_burst_and_file), TEST(a_stuck_file_holds_up_no_other));
