#include "launcher/transport/ssh/keyring.h"

#include "launcher/transport/ssh/agent.h"

#include <libssh/libssh.h>
#include <string.h>

/* Without a callback, OpenSSL would ask on the terminal. */
static int refuse_passphrase(const char *prompt G_GNUC_UNUSED, char *answer G_GNUC_UNUSED,
                             size_t size G_GNUC_UNUSED, int echo G_GNUC_UNUSED,
                             int verify G_GNUC_UNUSED, void *was_asked)
{
    *(bool *)was_asked = true;
    return -1;
}

static void load_file(Keyring *keyring, char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return;
    g_autofree char *certificate = g_strconcat(path, "-cert.pub", NULL);
    keyring->has_certificate |= g_file_test(certificate, G_FILE_TEST_EXISTS);

    ssh_key key = NULL;
    bool locked = false;
    if (ssh_pki_import_privkey_file(path, NULL, refuse_passphrase, &locked, &key) == SSH_OK) {
        g_ptr_array_add(keyring->keys, key);
        g_ptr_array_add(keyring->paths, path);
    } else if (locked && !keyring->locked) {
        keyring->locked = path;
    } else if (!locked && !keyring->unusable) {
        keyring->unusable = path;
    }
}

Keyring *keyring_load(const SshConfig *config)
{
    Keyring *keyring = g_new(Keyring, 1);
    *keyring = (Keyring){g_ptr_array_new_with_free_func((GDestroyNotify)ssh_key_free),
                         g_ptr_array_new(), .agent_keys = -1};
    for (unsigned i = 0; i < config->identities->len; i++)
        load_file(keyring, config->identities->pdata[i]);
    return keyring;
}

static bool holds(const GPtrArray *held, const char *private_path)
{
    g_autofree char *path = g_strconcat(private_path, ".pub", NULL);
    g_autofree char *line = NULL;
    if (!g_file_get_contents(path, &line, NULL, NULL))
        return held->len > 0;
    for (unsigned i = 0; i < held->len; i++) {
        if (held->pdata[i] && strstr(line, held->pdata[i]))
            return true;
    }
    return false;
}

void keyring_ask_agent(Keyring *keyring, const SshConfig *config, Deadline deadline)
{
    g_autoptr(GPtrArray) held = agent_list_keys(config->agent, deadline);
    keyring->agent_keys = held ? (int)held->len : -1;
    keyring->agent_holds_locked = held && keyring->locked && holds(held, keyring->locked);
}

void keyring_free(Keyring *keyring)
{
    g_ptr_array_unref(keyring->keys);
    g_ptr_array_unref(keyring->paths);
    g_free(keyring);
}
