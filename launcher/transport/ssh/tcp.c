#include "launcher/transport/ssh/tcp.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

/* How long an address has to itself before the next is tried beside it. */
enum {
    HEAD_START_MS = 200
};

struct Addresses {
    int status;
    struct addrinfo *list;
    /* For the thread that looks them up. */
    char *name, *port;
    int family;
    GAsyncQueue *done;
};

void addresses_free(Addresses *addresses)
{
    g_clear_pointer(&addresses->list, freeaddrinfo);
    g_free(addresses->name);
    g_free(addresses->port);
    g_free(addresses);
}

static void *look_up(void *data)
{
    Addresses *addresses = data;
    g_autoptr(GAsyncQueue) done = addresses->done;
    const struct addrinfo hints = {AI_NUMERICSERV, addresses->family, SOCK_STREAM};
    addresses->status = getaddrinfo(addresses->name, addresses->port, &hints, &addresses->list);
    g_async_queue_push(done, addresses);
    return NULL;
}

/* A lookup cannot be cancelled, so it has a thread that may outlive the wait for it. */
Addresses *addresses_resolve(const SshConfig *config, Deadline deadline)
{
    const char *family = config_get(config, "addressfamily");
    g_autoptr(GAsyncQueue) done = g_async_queue_new_full((GDestroyNotify)addresses_free);
    Addresses *addresses = g_new(Addresses, 1);
    *addresses = (Addresses){.name = g_strdup(config->hostname),
                             .port = g_strdup_printf("%u", config->port),
                             .family = g_strcmp0(family, "inet") == 0    ? AF_INET
                                       : g_strcmp0(family, "inet6") == 0 ? AF_INET6
                                                                         : AF_UNSPEC,
                             .done = g_async_queue_ref(done)};
    GThread *thread = g_thread_new("ssh-resolve", look_up, addresses);
    if (g_async_queue_timeout_pop(done,
                                  deadline_milliseconds(deadline) * G_TIME_SPAN_MILLISECOND)) {
        g_thread_join(thread);
        return addresses;
    }
    g_thread_unref(thread);
    Addresses *none = g_new0(Addresses, 1);
    none->status = EAI_AGAIN;
    return none;
}

static bool same_address(const struct sockaddr *first, const struct sockaddr *second)
{
    if (!first || first->sa_family != second->sa_family)
        return false;
    if (first->sa_family == AF_INET) {
        const struct sockaddr_in *a = (const void *)first, *b = (const void *)second;
        return a->sin_addr.s_addr == b->sin_addr.s_addr;
    }
    const struct sockaddr_in6 *a = (const void *)first, *b = (const void *)second;
    return first->sa_family == AF_INET6 && IN6_ARE_ADDR_EQUAL(&a->sin6_addr, &b->sin6_addr);
}

bool addresses_are_local(const Addresses *addresses)
{
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0)
        return false;
    bool found = false;
    for (const struct addrinfo *address = addresses->list; address; address = address->ai_next) {
        for (const struct ifaddrs *own = interfaces; own; own = own->ifa_next)
            found |= same_address(own->ifa_addr, address->ai_addr);
    }
    freeifaddrs(interfaces);
    return found;
}

/* Keeps the most telling errno. */
static void give_up(int socket, int problem, int *worst)
{
    if (*worst != ECONNREFUSED)
        *worst = problem;
    if (socket >= 0)
        close(socket);
}

static bool start_connecting(GArray *pending, const struct addrinfo *address, int *worst)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool started = fd >= 0 && (connect(fd, address->ai_addr, address->ai_addrlen) == 0 ||
                               errno == EINPROGRESS);
    if (started)
        g_array_append_vals(pending, &(struct pollfd){fd, POLLOUT}, 1);
    else
        give_up(fd, errno, worst);
    return started;
}

static int take_connected(GArray *pending, int milliseconds, int *worst)
{
    if (poll((struct pollfd *)(void *)pending->data, pending->len, milliseconds) <= 0)
        return -1;
    for (unsigned i = pending->len; i-- > 0;) {
        struct pollfd attempt = g_array_index(pending, struct pollfd, i);
        if (!attempt.revents)
            continue;
        g_array_remove_index(pending, i);
        int problem = 0;
        getsockopt(attempt.fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
        if (!problem)
            return attempt.fd;
        give_up(attempt.fd, problem, worst);
    }
    return -1;
}

int tcp_connect(const Addresses *addresses, Deadline deadline, Failure *failure)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    const struct addrinfo *next = addresses->list;
    int connected = -1, problem = ETIMEDOUT, status = addresses->status;
    for (int left; connected < 0 && (left = deadline_milliseconds(deadline)) > 0;) {
        for (bool started = false; next && !started; next = next->ai_next)
            started = start_connecting(pending, next, &problem);
        if (pending->len == 0)
            break;
        connected = take_connected(pending, next ? MIN(left, HEAD_START_MS) : left, &problem);
    }
    for (unsigned i = 0; i < pending->len; i++)
        give_up(g_array_index(pending, struct pollfd, i).fd, ETIMEDOUT, &problem);
    if (connected >= 0)
        return connected;
    if (status == EAI_AGAIN)
        failure_set(failure, FAILURE_NAME, "No name server answered.");
    else if (status != 0)
        failure_set(failure, FAILURE_NAME, status == EAI_NONAME ? NULL : gai_strerror(status));
    else if (problem == ECONNREFUSED || problem == ETIMEDOUT)
        failure_set(failure, problem == ETIMEDOUT ? FAILURE_TIMEOUT : FAILURE_REFUSED, NULL);
    else if (problem == EHOSTUNREACH || problem == ENETUNREACH)
        failure_set(failure, FAILURE_UNREACHABLE, g_strerror(problem));
    else
        failure_set(failure, FAILURE_OTHER, g_strerror(problem));
    return -1;
}
