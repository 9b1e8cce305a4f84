#include "deadline.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum {
    TICKS_PER_SECOND = 10
};

static atomic_int current_stage;
static atomic_long ticks; /* since the stage began */

static pthread_mutex_t pause_lock = PTHREAD_MUTEX_INITIALIZER;
static double last_seen = INFINITY, longest_pause;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double mark_running(bool start_afresh)
{
    pthread_mutex_lock(&pause_lock);
    double now = seconds_now();
    double longest = fmax(longest_pause, now - last_seen - 1.0 / TICKS_PER_SECOND);
    last_seen = now;
    longest_pause = start_afresh ? 0 : longest;
    pthread_mutex_unlock(&pause_lock);
    return longest;
}

double deadline_take_longest_pause(void)
{
    return mark_running(true);
}

void deadline_keep_time(void (*on_tick)(void))
{
    for (;; ticks++) {
        usleep(1000000 / TICKS_PER_SECOND);
        mark_running(false);
        on_tick();
    }
}

void deadline_enter(enum stage stage)
{
    atomic_store_explicit(&ticks, 0, memory_order_relaxed);
    atomic_store_explicit(&current_stage, stage, memory_order_release);
}

enum stage deadline_stage(void)
{
    return current_stage;
}

double deadline_stage_age(void)
{
    return (double)ticks / TICKS_PER_SECOND;
}
