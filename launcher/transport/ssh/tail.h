/* The last few KiB of a stream of text. Its owner does the locking. */
#pragma once

#include <stddef.h>

typedef struct {
    size_t length;
    char text[4096 + 1]; /* always terminated */
} Tail;

void tail_append(Tail *tail, const char *bytes, size_t count);
