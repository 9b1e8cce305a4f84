/* Runs OpenSSH's programs, or the client that the user named in place of ssh. */
#pragma once

#include "launcher/transport/ssh/child.h"
#include "launcher/transport/ssh/failure.h"

/* Asks `ssh -G`. Where that is not possible or sets a failure, the result holds the defaults. */
SshConfig *openssh_config(const LoginRequest *request, Deadline deadline, Failure *failure);

/* What `ssh-add -L` prints about the config's agent, or NULL. */
char *openssh_agent_keys(const SshConfig *config, Deadline deadline);

/* With `identities_only`, the agent's other keys are not offered. The command may be NULL. */
char **openssh_argv(const SshConfig *config, bool identities_only, const char *command);

/* Returns once the command has printed something, has ended or is late, with a socket for the
 * caller to close. */
Child *openssh_login(const SshConfig *config, bool identities_only, Deadline deadline, int *socket,
                     GPtrArray *findings, Failure *failure);
