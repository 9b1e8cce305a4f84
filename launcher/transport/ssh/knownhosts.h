/* known_hosts files, read as OpenSSH reads them. libssh knows neither markers nor the rule for
 * ports, reads just two files, and cannot hash a name. */
#pragma once

#include "launcher/transport/ssh/config.h"

typedef struct {
    char *name;       /* "host", or "[host]:port" */
    GPtrArray *keys;  /* "TYPE BASE64" */
    const char *file; /* NULL, or one that has a key under that very name */
    bool has_markers; /* an @cert-authority or @revoked line applies */
} KnownHost;

typedef enum {
    HOST_KEY_KNOWN,
    HOST_KEY_NEW,
    HOST_KEY_CHANGED,
} HostKeyStatus;

KnownHost *known_host_find(const SshConfig *config);
void known_host_free(KnownHost *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownHost, known_host_free)

/* The same comma-separated algorithms, with those of the keys on record first. */
char *known_host_prefer(const KnownHost *host, const char *algorithms);
HostKeyStatus known_host_check(const KnownHost *host, const char *key);
/* Adds the key to config->record_in, unless another thread just did. Returns 0 or an errno. */
int known_host_record(const SshConfig *config, const char *key);
