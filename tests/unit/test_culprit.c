#include "launcher/job/culprit.h"
#include "launcher/job/testimony.h"
#include "tests/unit/harness.h"

#include <signal.h>
#include <sys/wait.h>

#define EXITED(status) W_EXITCODE(status, 0)
#define KILLED(number) W_EXITCODE(0, number)
#define LOST_PEER "RuntimeError: Connection reset by peer"

typedef struct {
    CasualtyKind kind;
    int wait_status;
    const char *last_words;
    unsigned milliseconds;
} Death;

enum {
    IN_DOUBT = 100
};

/* The culprit's position, plus IN_DOUBT if it may be a victim. Each death has a host of its own. */
static unsigned blame(const Death *deaths, size_t count)
{
    g_autoptr(GArray) casualties = g_array_new(FALSE, FALSE, sizeof(Casualty));
    g_autofree GString *words = g_new0(GString, count);
    for (unsigned i = 0; i < count; i++) {
        words[i].str = (char *)(deaths[i].last_words ? deaths[i].last_words : "");
        Casualty casualty = {deaths[i].kind,        i,         i,
                             deaths[i].wait_status, &words[i], deaths[i].milliseconds * 1000L};
        g_array_append_val(casualties, casualty);
    }
    return culprit_find(casualties)->host + (culprit_is_in_doubt(casualties) ? IN_DOUBT : 0);
}

#define BLAME(...) blame((Death[]){__VA_ARGS__}, sizeof(Death[]){__VA_ARGS__} / sizeof(Death))

static void the_first_of_equals_is_blamed(void)
{
    ASSERT_NUMBER(BLAME({CASUALTY_RANK, EXITED(3)}, {CASUALTY_RANK, KILLED(SIGSEGV)}), 0);
}

static void a_victim_may_be_heard_of_first(void)
{
    ASSERT_NUMBER(BLAME({CASUALTY_RANK, EXITED(1), LOST_PEER}), IN_DOUBT);
    ASSERT_NUMBER(BLAME({CASUALTY_RANK, EXITED(1), LOST_PEER}, {CASUALTY_RANK, EXITED(3)}), 1);
    ASSERT_NUMBER(BLAME({CASUALTY_RANK, EXITED(14)}, {CASUALTY_RANK, KILLED(SIGSEGV)}), 1);
    ASSERT_NUMBER(BLAME({CASUALTY_RANK, KILLED(SIGPIPE)}, {CASUALTY_RANK, EXITED(3)}), 1);
}

static void a_killed_rank_is_blamed_however_late_it_is_seen(void)
{
    ASSERT_NUMBER(BLAME({CASUALTY_RUNTIME, EXITED(1)}, {CASUALTY_RANK, EXITED(1), "", 5},
                        {CASUALTY_RANK, KILLED(SIGKILL), "", 900}),
                  2);
}

static void ranks_that_exit_after_their_runtime_are_its_victims(void)
{
    ASSERT_NUMBER(BLAME({CASUALTY_RUNTIME, EXITED(1)}, {CASUALTY_RANK, EXITED(1), "", 5}), 0);
    ASSERT_NUMBER(BLAME({CASUALTY_RANK, EXITED(1)}, {CASUALTY_RUNTIME, KILLED(SIGKILL), "", 5}), 1);
}

static void only_a_prompt_exit_explains_a_dismissal(void)
{
    ASSERT_NUMBER(BLAME({CASUALTY_DISMISSAL}, {CASUALTY_RANK, EXITED(7), "", 20}), 1);
    ASSERT_NUMBER(BLAME({CASUALTY_DISMISSAL}, {CASUALTY_RANK, EXITED(1), "", 1000}), IN_DOUBT);
}

static void a_lost_host_outweighs_all(void)
{
    ASSERT_NUMBER(BLAME({CASUALTY_RANK, KILLED(SIGKILL)}, {CASUALTY_RUNTIME, KILLED(SIGKILL)},
                        {CASUALTY_HELPER}),
                  2);
}

static void an_abort_is_never_a_success(void)
{
    ASSERT_NUMBER(culprit_abort_status("application called MPI_Abort(MPI_COMM_WORLD, 7) - p"), 7);
    ASSERT_NUMBER(culprit_abort_status("application called MPI_Abort(MPI_COMM_WORLD, -1)"), 255);
    ASSERT_NUMBER(culprit_abort_status("application called MPI_Abort(MPI_COMM_WORLD, 256)"), 1);
    ASSERT_NUMBER(culprit_abort_status("Traceback, and no abort"), 0);
}

static void only_a_new_oom_kill_counts(void)
{
    CU_ASSERT_FALSE(testimony_read("oom_kill 4\noom_kill 4\n").oom_killed);
    CU_ASSERT_FALSE(testimony_read("oom_kill 4\n").oom_killed);
    Testimony testimony = testimony_read(
        "oom_kill 4\n3,90,51,-;Out of memory: Killed process 77 (python)\noom_kill 5\n");
    CU_ASSERT_TRUE(testimony.oom_killed);
    ASSERT_TEXT(testimony.oom_line, "Out of memory: Killed process 77 (python)");
}

static void the_first_xid_is_kept(void)
{
    Testimony testimony = testimony_read("6,1,10,-;eth0: link up\n"
                                         "4,2,11,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=5\n"
                                         "4,3,12,-;NVRM: Xid (PCI:0000:3b:00): 45, pid=5\n");
    ASSERT_TEXT(testimony.xid_line, "NVRM: Xid (PCI:0000:3b:00): 79, pid=5");
    ASSERT_TEXT(testimony.oom_line, "");
}

TESTS(TEST(the_first_of_equals_is_blamed), TEST(a_victim_may_be_heard_of_first),
      TEST(a_killed_rank_is_blamed_however_late_it_is_seen),
      TEST(ranks_that_exit_after_their_runtime_are_its_victims),
      TEST(only_a_prompt_exit_explains_a_dismissal), TEST(a_lost_host_outweighs_all),
      TEST(an_abort_is_never_a_success), TEST(only_a_new_oom_kill_counts),
      TEST(the_first_xid_is_kept));
