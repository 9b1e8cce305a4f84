#include "buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must_have(void *memory)
{
    if (!memory) {
        perror("gpurun");
        abort();
    }
    return memory;
}

void buffer_append(Buffer *buffer, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    size_t needed = buffer->length + length;
    if (!buffer->storage || (size_t)(buffer->bytes - buffer->storage) + needed > buffer->capacity) {
        if (buffer->storage)
            memmove(buffer->storage, buffer->bytes, buffer->length);
        /* Room to spare, so that a queue in steady use is seldom moved. */
        if (!buffer->storage || 2 * needed > buffer->capacity) {
            buffer->capacity = 2 * needed;
            buffer->storage = must_have(realloc(buffer->storage, buffer->capacity));
        }
        buffer->bytes = buffer->storage;
    }
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length = needed;
}

void buffer_append_field(Buffer *buffer, const char *field)
{
    buffer_append(buffer, field, strlen(field) + 1);
}

void buffer_append_number(Buffer *buffer, unsigned long number)
{
    char text[32];
    snprintf(text, sizeof text, "%lu", number);
    buffer_append_field(buffer, text);
}

void buffer_drop(Buffer *buffer, size_t length)
{
    if (length == 0)
        return;
    buffer->length -= length;
    buffer->bytes = buffer->length > 0 ? buffer->bytes + length : buffer->storage;
}

void buffer_clear(Buffer *buffer)
{
    free(buffer->storage);
    *buffer = (Buffer){0};
}
