/* Logs in with libssh, which reads no file of the user's, and starts a command. */
#pragma once

#include "base/deadline.h"
#include "launcher/transport/ssh/failure.h"
#include "launcher/transport/ssh/knownhosts.h"

#include <libssh/libssh.h>

typedef struct {
    ssh_session ssh;
    ssh_channel channel;
    int socket; /* libssh has a copy, which it closes when it likes */
    bool used_agent;
} Session;

/* Both take a connected socket, and return NULL with a failure. */
Session *session_open(int tcp, const SshConfig *config, const UserKeys *keys,
                      const KnownHost *known, Deadline deadline, GPtrArray *findings,
                      Failure *failure);
Session *session_open_pinned(int tcp, const char *user, const JobKey *host_key,
                             const JobKey *user_key, const char *command, Deadline deadline,
                             Failure *failure);
void session_free(Session *session);

/* "TYPE BASE64", or NULL. */
char *public_key_text(ssh_key key);
