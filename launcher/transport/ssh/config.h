/* What the user's ssh config says about a host. OpenSSH reads it, since libssh misreads much. */
#pragma once

#include "launcher/transport/ssh/login.h"

typedef struct {
    const LoginRequest *request;
    char **lines;
    char *home;
    const char *hostname, *user;
    unsigned port;
    const char *jump;      /* NULL, or the ProxyJump */
    const char *proxy;     /* NULL, or the ProxyJump or the ProxyCommand */
    char *control_path;    /* or NULL */
    char *agent;           /* NULL, or the path of its socket */
    GPtrArray *identities; /* paths, which need not exist; that of -i is the first */
    bool identities_only;
    GPtrArray *known_hosts; /* paths */
    const char *record_in;  /* NULL if new host keys are not kept */
    bool strict;            /* an unknown host key is refused */
} SshConfig;

/* From the output of `ssh -G`. With none, OpenSSH's defaults. The request must outlive it. */
SshConfig *config_parse(const char *text, const LoginRequest *request, const char *home);
void config_free(SshConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SshConfig, config_free)

const char *config_value(const SshConfig *config, const char *key, const char *fallback);
/* NULL if the setting is missing or off. */
const char *config_get(const SshConfig *config, const char *key);
/* NULL, or a setting that only OpenSSH can honour. */
const char *config_beyond_libssh(const SshConfig *config);
