/* Reads what OpenSSH's client wrote to stderr. */
#pragma once

#include "launcher/transport/ssh/failure.h"

/* Why it ended without logging in. */
void diagnose_failure(const char *errors, const SshConfig *config, Failure *failure);
/* Whether it got as far as the host's shell, so that what went wrong is the command's affair. */
bool diagnose_logged_in(const char *errors, const SshConfig *config);
/* NULL, or the note or warning about a host key that it saw for the first time. */
Finding *diagnose_new_host_key(const char *errors, const SshConfig *config);
/* The same text without its notices and carriage returns. */
char *diagnose_strip_notices(const char *errors);
