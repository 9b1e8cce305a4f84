#include "launcher/transport/ssh/resolve.h"

/* A lookup cannot be cancelled, so it has a thread that may outlive the wait for it. */
typedef struct {
    char *name;
    char service[8];
    int family;
    GMutex lock;
    GCond finished;
    bool done;
    int status;
    struct addrinfo *addresses;
} Lookup;

static void lookup_clear(void *data)
{
    Lookup *lookup = data;
    g_free(lookup->name);
    g_clear_pointer(&lookup->addresses, freeaddrinfo);
    g_cond_clear(&lookup->finished);
    g_mutex_clear(&lookup->lock);
}

static void *look_up(void *data)
{
    Lookup *lookup = data;
    const struct addrinfo hints = {
        .ai_flags = AI_NUMERICSERV, .ai_family = lookup->family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses = NULL;
    int status = getaddrinfo(lookup->name, lookup->service, &hints, &addresses);
    g_mutex_lock(&lookup->lock);
    lookup->status = status;
    lookup->addresses = status == 0 ? addresses : NULL;
    lookup->done = true;
    g_cond_signal(&lookup->finished);
    g_mutex_unlock(&lookup->lock);
    g_atomic_rc_box_release_full(lookup, lookup_clear);
    return NULL;
}

struct addrinfo *resolve(const SshConfig *config, Deadline deadline, Fault *fault)
{
    Lookup *lookup = g_atomic_rc_box_new0(Lookup);
    lookup->name = g_strdup(config->hostname);
    g_snprintf(lookup->service, sizeof lookup->service, "%u", config->port);
    lookup->family = config->address_family;
    g_mutex_init(&lookup->lock);
    g_cond_init(&lookup->finished);
    GThread *thread = g_thread_new("ssh-resolve", look_up, g_atomic_rc_box_acquire(lookup));

    g_mutex_lock(&lookup->lock);
    for (bool in_time = true; in_time && !lookup->done;)
        in_time = g_cond_wait_until(&lookup->finished, &lookup->lock, deadline);
    bool done = lookup->done;
    int status = done ? lookup->status : EAI_AGAIN;
    struct addrinfo *addresses = g_steal_pointer(&lookup->addresses);
    g_mutex_unlock(&lookup->lock);
    if (done)
        g_thread_join(thread);
    else
        g_thread_unref(thread);
    g_atomic_rc_box_release_full(lookup, lookup_clear);

    if (status == EAI_AGAIN)
        fault_set(fault, FAULT_NAME, "No name server answered.");
    else if (status != 0)
        fault_set(fault, FAULT_NAME, status == EAI_NONAME ? NULL : gai_strerror(status));
    return addresses;
}
