/* The key files that the user has for a host. Reading them never prompts and writes nothing. */
#pragma once

#include "launcher/transport/ssh/config.h"

typedef struct {
    GPtrArray *loaded;    /* ssh_key, in the order to try them */
    GPtrArray *paths;     /* theirs; these and the next two belong to the config */
    const char *locked;   /* NULL, or the first key that has a passphrase */
    const char *unusable; /* NULL, or the first other file that libssh cannot read */
    bool has_certificate;
} UserKeys;

UserKeys *user_keys_load(const SshConfig *config);
void user_keys_free(UserKeys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserKeys, user_keys_free)
