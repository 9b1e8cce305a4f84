#include "launcher/transport/ssh/login.h"
#include "launcher/transport/ssh/session.h"

#include <string.h>

JobKey *job_key_new(void)
{
    ssh_key key = NULL;
    char *text = NULL;
    if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &key) != SSH_OK ||
        ssh_pki_export_privkey_base64(key, NULL, NULL, NULL, &text) != SSH_OK)
        g_error("libssh cannot make an ed25519 key");
    JobKey *job_key = g_new(JobKey, 1);
    *job_key = (JobKey){g_strdup(text), public_key_text(key)};
    explicit_bzero(text, strlen(text));
    ssh_string_free_char(text);
    ssh_key_free(key);
    return job_key;
}

void job_key_free(JobKey *key)
{
    if (!key)
        return;
    explicit_bzero(key->private_text, strlen(key->private_text));
    g_free(key->private_text);
    g_free(key->public_line);
    g_free(key);
}
