/* Logs in with libssh. Each function takes the socket, and gives a running command or a fault. */
#pragma once

#include "launcher/transport/ssh/knownhosts.h"
#include "launcher/transport/ssh/session.h"

typedef struct {
    const LoginRequest *request;
    const SshConfig *config;
    const KnownHost *known;
    const Keyring *keyring;
    GPtrArray *findings;
} DirectLogin;

Session *direct_login(const DirectLogin *login, int socket, Deadline deadline, Fault *fault);
Session *direct_login_pinned(int socket, const char *user, const JobKey *host_key,
                             const JobKey *user_key, const char *command, Deadline deadline,
                             Fault *fault);
