/*
 * Ends a job that is stuck, and says who held it up. One missing rank stops all the others inside
 * NCCL, so every rank that has been waiting tells rank 0 where, and rank 0 sees who is absent.
 */
#pragma once

#include "world.h"

/* Gives each stage SECONDS, or for ever if that is 0. WORLD must live as long as the process. */
void watchdog_start(const struct world *world, int seconds);

/* Between these two calls the ranks can tell rank 0 where they are. */
void watchdog_open(void);
void watchdog_close(void);
