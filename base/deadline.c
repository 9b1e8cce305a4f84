#include "base/deadline.h"

#include <poll.h>

Deadline deadline_after(double seconds)
{
    return g_get_monotonic_time() + (gint64)(seconds * G_USEC_PER_SEC);
}

double seconds_since(gint64 monotonic_time)
{
    return (double)(g_get_monotonic_time() - monotonic_time) / G_USEC_PER_SEC;
}

int deadline_milliseconds(Deadline deadline)
{
    gint64 left = (deadline - g_get_monotonic_time() + 999) / 1000;
    return (int)CLAMP(left, 0, G_MAXINT);
}

bool deadline_wait_readable(Deadline deadline, int descriptor)
{
    struct pollfd wanted = {descriptor, POLLIN};
    for (int left; (left = deadline_milliseconds(deadline)) > 0;) {
        if (poll(&wanted, 1, left) > 0)
            return true;
    }
    return false;
}
