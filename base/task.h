/* Tasks let the work on each host be written as straight-line code.
 *
 * A task is a thread, but tasks and the main loop's callbacks take turns: only one runs at a time,
 * until it waits or steps aside. So they share data without locks. A callback must not wait. */
#pragma once

#include "base/deadline.h"

typedef void TaskFunction(void *data);

/* Runs the main loop until the function, as a task, returns. False if other tasks are still going;
 * they never get another turn, and the process must end with _exit(). */
bool tasks_run(TaskFunction *function, void *data);

void task_start(TaskFunction *function, void *data);

/* Runs a task for each item, and waits for them all. */
void tasks_for_each(const GPtrArray *items, TaskFunction *function);

/* Waits for g_cond_broadcast(). False once the deadline has passed. */
bool task_wait(GCond *change, Deadline deadline);
void task_sleep(double seconds);

/* Put these around a call that blocks. Touch nothing shared between them. */
void task_step_aside(void);
void task_step_back(void);
