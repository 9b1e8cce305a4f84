/* A queue of bytes. Running out of memory ends the program. */
#pragma once

#include <stddef.h>

typedef struct {
    char *bytes; /* the front of the queue */
    size_t length;
    char *storage;
    size_t capacity;
} Buffer;

void buffer_append(Buffer *buffer, const void *bytes, size_t length);
/* Appends a string with its NUL. */
void buffer_append_field(Buffer *buffer, const char *field);
void buffer_append_number(Buffer *buffer, unsigned long number);
/* What was dropped stays readable until the next append. */
void buffer_drop(Buffer *buffer, size_t length);
void buffer_clear(Buffer *buffer);

void *must_have(void *memory);
