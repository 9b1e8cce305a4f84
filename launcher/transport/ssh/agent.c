#include "launcher/transport/ssh/agent.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    REQUEST_IDENTITIES = 11,
    IDENTITIES_ANSWER = 12,
    LONGEST_ANSWER = 256 * 1024
};

int agent_connect(const char *path, Deadline deadline)
{
    struct sockaddr_un address = {AF_UNIX};
    if (!path || !*path ||
        g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return -1;
    int agent = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (agent < 0)
        return -1;
    /* connect() waits while the agent's backlog is full. */
    int left = MAX(deadline_milliseconds(deadline), 1);
    struct timeval limit = {left / 1000, left % 1000 * 1000};
    setsockopt(agent, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (connect(agent, (struct sockaddr *)&address, sizeof address) == 0)
        return agent;
    close(agent);
    return -1;
}

static bool receive(int agent, guint8 *bytes, size_t count, Deadline deadline)
{
    for (size_t done = 0; done < count;) {
        if (!deadline_wait_readable(deadline, agent))
            return false;
        ssize_t got = read(agent, bytes + done, count - done);
        if (got <= 0)
            return false;
        done += got;
    }
    return true;
}

static size_t number_at(const guint8 *bytes)
{
    guint32 number;
    memcpy(&number, bytes, sizeof number);
    return GUINT32_FROM_BE(number);
}

/* After the type and the count come strings: a key, its comment, a key, and so on. */
static GPtrArray *parse_keys(const guint8 *answer, size_t length)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    bool is_key = true;
    for (size_t at = 5; at + 4 <= length; is_key = !is_key) {
        size_t size = number_at(answer + at);
        at += 4;
        if (size > length - at)
            break;
        if (is_key)
            g_ptr_array_add(keys, g_base64_encode(answer + at, size));
        at += size;
    }
    return keys;
}

static GPtrArray *ask_for_keys(int agent, Deadline deadline)
{
    static const guint8 request[] = {0, 0, 0, 1, REQUEST_IDENTITIES};
    guint8 header[4];
    if (send(agent, request, sizeof request, MSG_NOSIGNAL) != sizeof request ||
        !receive(agent, header, sizeof header, deadline))
        return NULL;
    size_t length = number_at(header);
    if (length == 0 || length > LONGEST_ANSWER)
        return NULL;
    g_autofree guint8 *answer = g_malloc(length);
    if (!receive(agent, answer, length, deadline) || answer[0] != IDENTITIES_ANSWER)
        return NULL;
    return parse_keys(answer, length);
}

GPtrArray *agent_list_keys(const char *path, Deadline deadline)
{
    int agent = agent_connect(path, deadline);
    if (agent < 0)
        return NULL;
    GPtrArray *keys = ask_for_keys(agent, deadline);
    close(agent);
    return keys;
}
