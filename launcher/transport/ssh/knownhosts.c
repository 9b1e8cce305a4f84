#include "launcher/transport/ssh/knownhosts.h"

#include <errno.h>
#include <fcntl.h>
#include <libssh/libssh.h>
#include <string.h>
#include <unistd.h>

enum {
    SHA1_SIZE = 20
};

static char *hash_name(const char *name, const guint8 *salt, size_t salt_size)
{
    guint8 digest[SHA1_SIZE];
    gsize size = sizeof digest;
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA1, salt, salt_size);
    g_hmac_update(hmac, (const guchar *)name, -1);
    g_hmac_get_digest(hmac, digest, &size);
    g_autofree char *salt_text = g_base64_encode(salt, salt_size);
    g_autofree char *digest_text = g_base64_encode(digest, size);
    return g_strconcat("|1|", salt_text, "|", digest_text, NULL);
}

static bool matches_hash(const char *field, const char *name)
{
    const char *start = field + strlen("|1|");
    g_autofree char *salt_text = g_strndup(start, strcspn(start, "|"));
    gsize size = 0;
    g_autofree guint8 *salt = g_base64_decode(salt_text, &size);
    if (size != SHA1_SIZE)
        return false;
    g_autofree char *hashed = hash_name(name, salt, size);
    return g_str_equal(hashed, field);
}

static bool matches(const char *field, const char *name)
{
    if (g_str_has_prefix(field, "|1|"))
        return matches_hash(field, name);
    g_autofree char *lower = g_ascii_strdown(field, -1);
    bool found = false;
    char *rest = NULL;
    for (char *pattern = strtok_r(lower, ",", &rest); pattern;
         pattern = strtok_r(NULL, ",", &rest)) {
        bool negated = pattern[0] == '!';
        if (g_pattern_match_simple(pattern + negated, name)) {
            if (negated)
                return false;
            found = true;
        }
    }
    return found;
}

/* OpenSSH passes over a line whose key is damaged. */
static bool is_key(const char *type, const char *base64)
{
    ssh_key key = NULL;
    enum ssh_keytypes_e kind = ssh_key_type_from_name(type);
    bool valid =
        kind != SSH_KEYTYPE_UNKNOWN && ssh_pki_import_pubkey_base64(base64, kind, &key) == SSH_OK;
    ssh_key_free(key);
    return valid;
}

static void read_line(KnownHost *host, char *line, const char *file, const char *name)
{
    const char *blanks = " \t\r";
    char *rest = NULL;
    const char *names = strtok_r(line, blanks, &rest);
    bool has_marker = names && names[0] == '@';
    if (has_marker)
        names = strtok_r(NULL, blanks, &rest);
    if (!names || names[0] == '#' || !matches(names, name))
        return;
    host->has_markers |= has_marker;
    const char *type = strtok_r(NULL, blanks, &rest);
    const char *base64 = strtok_r(NULL, blanks, &rest);
    if (!has_marker && base64 && is_key(type, base64)) {
        g_ptr_array_add(host->keys, g_strconcat(type, " ", base64, NULL));
        host->file = file;
    }
}

static void read_files(KnownHost *host, const GPtrArray *files, const char *name)
{
    for (unsigned i = 0; i < files->len; i++) {
        g_autofree char *text = NULL;
        if (!g_file_get_contents(files->pdata[i], &text, NULL, NULL))
            continue;
        char *rest = NULL;
        for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            read_line(host, line, files->pdata[i], name);
    }
}

KnownHost *known_host_find(const SshConfig *config)
{
    g_autofree char *bare_name = g_ascii_strdown(config->hostname, -1);
    bool has_port = config->port != 22;
    KnownHost *host = g_new0(KnownHost, 1);
    host->name =
        has_port ? g_strdup_printf("[%s]:%u", bare_name, config->port) : g_strdup(bare_name);
    host->keys = g_ptr_array_new_with_free_func(g_free);
    read_files(host, config->known_hosts, host->name);
    if (has_port && host->keys->len == 0) {
        /* An entry without the port can vouch for a key, but not speak against one. */
        read_files(host, config->known_hosts, bare_name);
        host->file = NULL;
    }
    return host;
}

void known_host_free(KnownHost *host)
{
    g_free(host->name);
    g_ptr_array_unref(host->keys);
    g_free(host);
}

static bool has_key_for(const KnownHost *host, const char *algorithm)
{
    g_autofree char *prefix =
        g_strconcat(g_str_has_prefix(algorithm, "rsa-sha2-") ? "ssh-rsa" : algorithm, " ", NULL);
    return g_ptr_array_find_with_equal_func(host->keys, prefix, (GEqualFunc)g_str_has_prefix, NULL);
}

char *known_host_prefer(const KnownHost *host, const char *algorithms)
{
    g_auto(GStrv) names = g_strsplit(algorithms, ",", -1);
    GString *ordered = g_string_new(NULL);
    for (int on_record = 1; on_record >= 0; on_record--) {
        for (char **name = names; *name; name++) {
            /* libssh would offer to take a certificate, but cannot check one. */
            if (!strstr(*name, "-cert-") && has_key_for(host, *name) == on_record)
                g_string_append_printf(ordered, "%s%s", ordered->len ? "," : "", *name);
        }
    }
    return g_string_free(ordered, FALSE);
}

HostKeyStatus known_host_check(const KnownHost *host, const char *key)
{
    if (g_ptr_array_find_with_equal_func(host->keys, key, g_str_equal, NULL))
        return HOST_KEY_KNOWN;
    return host->file ? HOST_KEY_CHANGED : HOST_KEY_NEW;
}

static char *hash_with_new_salt(const char *name)
{
    guint8 salt[SHA1_SIZE];
    for (size_t i = 0; i < sizeof salt; i++)
        salt[i] = (guint8)g_random_int();
    return hash_name(name, salt, sizeof salt);
}

/* One appending write, so that lines from other programs cannot cut into it. */
static int append_line(const char *path, const char *name, const char *key)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    char last;
    off_t size = lseek(file, 0, SEEK_END);
    bool line_is_open = size > 0 && pread(file, &last, 1, size - 1) == 1 && last != '\n';
    g_autofree char *line = g_strdup_printf("%s%s %s\n", line_is_open ? "\n" : "", name, key);
    ssize_t written = write(file, line, strlen(line));
    int problem = written < 0 ? errno : (size_t)written < strlen(line) ? ENOSPC : 0;
    close(file);
    return problem;
}

int known_host_record(const SshConfig *config, const char *key)
{
    static GMutex lock;
    g_mutex_lock(&lock);
    g_autoptr(KnownHost) host = known_host_find(config);
    int problem = 0;
    if (known_host_check(host, key) == HOST_KEY_NEW) {
        g_autofree char *name = config_get(config, "hashknownhosts")
                                    ? hash_with_new_salt(host->name)
                                    : g_strdup(host->name);
        problem = append_line(config->record_in, name, key);
    }
    g_mutex_unlock(&lock);
    return problem;
}
