#include "launcher/fleet/liveness.h"
#include "tests/unit/harness.h"

#include <math.h>

typedef struct {
    double begins, length;
    bool closes; /* the connection, which is else only silent; either way a login must replace it */
    bool denies;
} Outage;

typedef struct {
    double ended;          /* when the host answered again, or was given up */
    double helper_timeout; /* when the helper would have given up */
    bool gave_up;
    unsigned logins;
} Result;

/* A login that starts during the outage fails, and one that starts after it takes as long as the
 * first did. */
static Result play(double timeout, double login_seconds, Outage outage)
{
    Liveness liveness = {timeout, login_seconds};
    Result result = {.helper_timeout = liveness_helper_timeout(&liveness)};
    double tick = liveness_tick_seconds(timeout), answer = INFINITY;
    bool owes_pong = false;
    for (unsigned ticks = 1; !result.gave_up; ticks++) {
        double now = result.ended = ticks * tick;
        if (answer <= now) {
            result.ended = answer;
            break;
        }
        bool has_begun = now >= outage.begins, is_over = now >= outage.begins + outage.length;
        LivenessActions actions = liveness_advance(
            &liveness, tick, (LivenessInput){has_begun && outage.closes, owes_pong});
        owes_pong |= actions.ping && has_begun;
        if (!has_begun)
            result.helper_timeout = now + liveness_helper_timeout(&liveness);
        result.gave_up = actions.give_up;
        result.logins += actions.log_in;
        if (actions.log_in && is_over)
            answer = fmin(answer, now + login_seconds);
        else if (actions.log_in && outage.denies)
            liveness_denied(&liveness);
    }
    return result;
}

static void no_outage_shorter_than_the_timeout_is_given_up(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    for (unsigned round = 0; round < 5000; round++) {
        double timeout = pow(10, g_rand_double_range(random, 0, 3));
        double share = round % 2 ? 0.999 : g_rand_double(random);
        Outage outage = {g_rand_double_range(random, 0, timeout), share * timeout,
                         g_rand_boolean(random), g_rand_boolean(random)};
        Result result = play(timeout, g_rand_double_range(random, 0.01, 5), outage);
        CU_ASSERT_FATAL(!result.gave_up);
        CU_ASSERT_FATAL(result.ended < result.helper_timeout);
    }
}

static void a_longer_one_is_given_up_soon_after_the_timeout(void)
{
    Result result = play(20, 0.1, (Outage){0, 1000, .closes = true});
    CU_ASSERT(result.gave_up && result.ended > 20 && result.ended <= 26);
    result = play(300, 0.1, (Outage){0, 1000});
    CU_ASSERT(result.gave_up && result.ended > 300 && result.ended <= 340);
}

static void a_host_that_returns_is_soon_logged_in_to(void)
{
    CU_ASSERT(play(20, 0.1, (Outage){1, 9}).ended < 1 + 9 + 2.5);
    CU_ASSERT(play(300, 0.1, (Outage){1, 250}).ended < 1 + 250 + 5.5);
}

static void denied_logins_back_off(void)
{
    ASSERT_NUMBER(play(300, 0.1, (Outage){0, 1000, true, true}).logins, 9);
}

static void logins_that_hang_leave_room_only_for_the_final_one(void)
{
    Liveness liveness = {20, 0.1};
    LivenessInput hanging = {.is_closed = true, .pending_logins = 3};
    CU_ASSERT(!liveness_advance(&liveness, 19, hanging).log_in);
    CU_ASSERT(liveness_advance(&liveness, 2, hanging).log_in);
    CU_ASSERT(!liveness_advance(&liveness, 2, hanging).log_in);
}

static void an_answer_starts_everything_over(void)
{
    Liveness liveness = {20, 0.1};
    LivenessInput closed = {.is_closed = true};
    CU_ASSERT(liveness_advance(&liveness, 19, closed).log_in);
    liveness_denied(&liveness);
    liveness_heard(&liveness);
    CU_ASSERT(liveness_advance(&liveness, 0, closed).log_in);
    CU_ASSERT(!liveness_advance(&liveness, 19, closed).give_up);
}

TESTS(TEST(no_outage_shorter_than_the_timeout_is_given_up),
      TEST(a_longer_one_is_given_up_soon_after_the_timeout),
      TEST(a_host_that_returns_is_soon_logged_in_to), TEST(denied_logins_back_off),
      TEST(logins_that_hang_leave_room_only_for_the_final_one),
      TEST(an_answer_starts_everything_over));
