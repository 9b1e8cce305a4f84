/* What the user's ssh config says about a host. OpenSSH reads it, since libssh misreads much. */
#pragma once

#include "launcher/transport/ssh/login.h"

typedef struct {
    char *hostname;
    char *user;
    unsigned port;
    int address_family;
    char *jump;            /* NULL, or the ProxyJump */
    char *proxy_command;   /* or NULL */
    char *control_path;    /* or NULL */
    char *agent;           /* NULL, or the path of its socket */
    GPtrArray *identities; /* paths, which need not exist; that of -i is the first */
    bool identities_only;
    GPtrArray *known_hosts; /* paths */
    char *record_in;        /* NULL if new host keys are not kept */
    bool hash_known_hosts;
    bool strict;                                                /* an unknown host key is refused */
    char *ciphers, *macs, *key_exchanges, *host_key_algorithms; /* NULL: libssh's own */
    const char *beyond_libssh; /* NULL, or a setting that only OpenSSH can honour */
    GPtrArray *overrides;      /* options that undo settings under which no command could run */
} SshConfig;

/* From the output of `ssh -G`. With none, OpenSSH's defaults. */
SshConfig *config_parse(const char *text, const LoginRequest *request, const char *home);
/* This user's, from the password database as in OpenSSH. */
char *config_home(void);
void config_free(SshConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SshConfig, config_free)
