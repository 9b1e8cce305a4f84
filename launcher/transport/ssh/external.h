/* Runs OpenSSH's client, or the program that the user named in its place. */
#pragma once

#include "launcher/transport/ssh/child.h"
#include "launcher/transport/ssh/fault.h"

/* Asks `ssh -G`. Where that is not possible or sets a fault, the result holds the defaults. */
SshConfig *external_config(const LoginRequest *request, Deadline deadline, Fault *fault);

/* With `named_key_only`, the agent's other keys are not offered. */
char **external_argv(const LoginRequest *request, const SshConfig *config, bool named_key_only);

/* Returns once the command has printed something, has ended or is late, with a socket for the
 * caller to close. `errors` gets the program's stderr either way. */
Child *external_login(char **argv, const SshConfig *config, Deadline deadline, int *socket,
                      char **errors, Fault *fault);
