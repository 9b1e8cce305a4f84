#include "launcher/transport/ssh/keys.h"

#include <libssh/libssh.h>

/* Without a callback, OpenSSL would ask on the terminal. */
static int refuse_passphrase(const char *prompt G_GNUC_UNUSED, char *answer G_GNUC_UNUSED,
                             size_t size G_GNUC_UNUSED, int echo G_GNUC_UNUSED,
                             int verify G_GNUC_UNUSED, void *was_asked)
{
    *(bool *)was_asked = true;
    return -1;
}

UserKeys *user_keys_load(const SshConfig *config)
{
    UserKeys *keys = g_new(UserKeys, 1);
    *keys =
        (UserKeys){g_ptr_array_new_with_free_func((GDestroyNotify)ssh_key_free), g_ptr_array_new()};
    for (unsigned i = 0; i < config->identities->len; i++) {
        char *path = config->identities->pdata[i];
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        g_autofree char *certificate = g_strconcat(path, "-cert.pub", NULL);
        keys->has_certificate |= g_file_test(certificate, G_FILE_TEST_EXISTS);
        ssh_key key = NULL;
        bool locked = false;
        if (ssh_pki_import_privkey_file(path, NULL, refuse_passphrase, &locked, &key) == SSH_OK) {
            g_ptr_array_add(keys->loaded, key);
            g_ptr_array_add(keys->paths, path);
        } else if (locked && !keys->locked) {
            keys->locked = path;
        } else if (!locked && !keys->unusable) {
            keys->unusable = path;
        }
    }
    return keys;
}

void user_keys_free(UserKeys *keys)
{
    g_ptr_array_unref(keys->loaded);
    g_ptr_array_unref(keys->paths);
    g_free(keys);
}
