#include "launcher/transport/ssh/tail.h"

#include <glib.h>
#include <string.h>

void tail_append(Tail *tail, const char *bytes, size_t count)
{
    const size_t capacity = sizeof tail->text - 1;
    size_t added = MIN(count, capacity);
    size_t kept = MIN(tail->length, capacity - added);
    memmove(tail->text, tail->text + tail->length - kept, kept);
    tail->length = kept;
    for (size_t i = count - added; i < count; i++)
        tail->text[tail->length++] = bytes[i] ? bytes[i] : ' ';
    tail->text[tail->length] = '\0';
}
