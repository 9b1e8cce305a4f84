/* Reads what OpenSSH's client wrote to stderr. */
#pragma once

#include "launcher/transport/ssh/fault.h"

/* Why it ended without logging in. */
void complaint_diagnose(const char *errors, const SshConfig *config, Fault *fault);
/* Whether it got as far as the host's shell, so that what went wrong is the command's affair. */
bool complaint_shows_login(const char *errors, const SshConfig *config);
/* NULL, or the note or warning about a host key that it saw for the first time. */
Finding *complaint_new_host_key(const char *errors, const char *host, const SshConfig *config);
/* The same text without its notices and carriage returns. */
char *complaint_without_notices(const char *errors);
