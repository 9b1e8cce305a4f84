/* The keys that the user has for a host. Reading them never prompts and writes nothing. */
#pragma once

#include "base/deadline.h"
#include "launcher/transport/ssh/config.h"

typedef struct {
    GPtrArray *keys;      /* ssh_key, in the order to try them */
    GPtrArray *paths;     /* theirs; these and the next two belong to the config */
    const char *locked;   /* NULL, or the first key that has a passphrase */
    const char *unusable; /* NULL, or the first other file that libssh cannot read */
    bool has_certificate;

    /* Known after keyring_ask_agent(). */
    int agent_keys; /* -1 if no agent answers */
    bool agent_holds_locked;
} Keyring;

Keyring *keyring_load(const SshConfig *config);
void keyring_ask_agent(Keyring *keyring, const SshConfig *config, Deadline deadline);
void keyring_free(Keyring *keyring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keyring, keyring_free)
