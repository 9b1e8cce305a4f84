#include "watchlist.h"

#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    Watcher *watcher;
    void *owner;
} Call;

void watchlist_add(Watchlist *list, int descriptor, short events, Watcher *watcher, void *owner)
{
    if (descriptor < 0)
        return;
    buffer_append(&list->descriptors, &(struct pollfd){descriptor, events}, sizeof(struct pollfd));
    buffer_append(&list->calls, &(Call){watcher, owner}, sizeof(Call));
}

long long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

void watchlist_run(Watchlist *list, long long deadline_ms)
{
    long long left = deadline_ms - now_ms();
    int timeout_ms = left < 0 ? 0 : left < INT_MAX ? (int)left : INT_MAX;
    struct pollfd *descriptors = (void *)list->descriptors.bytes;
    const Call *calls = (void *)list->calls.bytes;
    size_t count = list->calls.length / sizeof(Call);
    if (poll(descriptors, count, timeout_ms) > 0) {
        for (size_t i = 0; i < count; i++) {
            if (descriptors[i].revents)
                calls[i].watcher(calls[i].owner);
        }
    }
    buffer_drop(&list->descriptors, list->descriptors.length);
    buffer_drop(&list->calls, list->calls.length);
}

void watchlist_clear(Watchlist *list)
{
    buffer_clear(&list->descriptors);
    buffer_clear(&list->calls);
}

void descriptor_unblock(int descriptor)
{
    if (descriptor >= 0)
        fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

void descriptor_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
