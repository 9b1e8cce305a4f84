/* Runs one untimed collective on known inputs and checks every element on every device. */
#pragma once

#include "backend.h"
#include "world.h"

/*
 * Adds this process's wrong elements to WRONG. Every process passes the same ROUND, a new one for
 * each call. Returns false if the backend failed.
 */
bool verify_operation(const struct world *world, struct backend *backend,
                      const struct operation *operation, enum buffer source, unsigned round,
                      size_t *wrong);
