#include "launcher/transport/ssh/config.h"

#include "base/argv.h"

#include <string.h>
#include <unistd.h>

static const char *value_if(const char *line, const char *key)
{
    size_t length = strlen(key);
    bool matches = g_ascii_strncasecmp(line, key, length) == 0 && line[length] == ' ';
    return matches ? line + length + 1 : NULL;
}

const char *config_value(const SshConfig *config, const char *key, const char *fallback)
{
    for (char **line = config->lines; *line; line++) {
        if (value_if(*line, key))
            return value_if(*line, key);
    }
    return fallback;
}

const char *config_get(const SshConfig *config, const char *key)
{
    const char *value = config_value(config, key, "none");
    return word_matches(value, "none no false") ? NULL : value;
}

static void append_token(GString *out, const SshConfig *config, char token)
{
    const char *machine = g_get_host_name(), *alias = config->request->host;
    g_autofree char *port = g_strdup_printf("%u", config->port);
    g_autofree char *uid = g_strdup_printf("%u", getuid());
    g_autofree char *short_name = g_strndup(machine, strcspn(machine, "."));
    g_autofree char *all = g_strconcat(machine, config->hostname, port, config->user, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA1, all, -1);
    const char *values[G_MAXUINT8 + 1] = {['C'] = hash,
                                          ['d'] = config->home,
                                          ['h'] = config->hostname,
                                          ['i'] = uid,
                                          ['L'] = short_name,
                                          ['l'] = machine,
                                          ['k'] = alias,
                                          ['n'] = alias,
                                          ['p'] = port,
                                          ['r'] = config->user,
                                          ['u'] = g_get_user_name(),
                                          ['%'] = "%"};
    const char *value = values[(guint8)token];
    g_string_append(out, value ? value : (char[]){'%', token, '\0'});
}

/* Which paths `ssh -G` has expanded already depends on its version. */
static char *expand(const SshConfig *config, const char *path)
{
    bool in_home = g_str_has_prefix(path, "~/");
    GString *out = g_string_new(in_home ? config->home : "");
    for (const char *c = path + in_home; *c; c++) {
        const char *brace = g_str_has_prefix(c, "${") ? strchr(c, '}') : NULL;
        if (brace) {
            g_autofree char *name = g_strndup(c + 2, brace - c - 2);
            g_string_append(out, g_getenv(name) ? g_getenv(name) : "");
            c = brace;
        } else if (c[0] == '%' && c[1]) {
            append_token(out, config, *++c);
        } else {
            g_string_append_c(out, *c);
        }
    }
    return g_string_free(out, FALSE);
}

/* The paths share a line without quotes, so a space may also be a part of one. */
static void add_known_hosts(SshConfig *config, const char *key, const char *fallback)
{
    const char *paths = config_value(config, key, fallback);
    g_auto(GStrv) words = g_strsplit(g_str_equal(paths, "none") ? "" : paths, " ", -1);
    for (char **word = words; *word;) {
        char *path = expand(config, *word++);
        while (*word && !strchr("/~", **word) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            g_autofree char *start = path;
            path = g_strconcat(start, " ", *word++, NULL);
        }
        g_ptr_array_add(config->known_hosts, path);
    }
}

static void add_identities(SshConfig *config)
{
    const char *key = config->request->key;
    if (key)
        g_ptr_array_add(config->identities, g_strdup(key));
    for (char **line = config->lines; *line; line++) {
        const char *path = value_if(*line, "identityfile");
        if (path && g_strcmp0(path, key) != 0)
            g_ptr_array_add(config->identities, expand(config, path));
    }
    static const char *const defaults[] = {"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"};
    if (config->identities->len == 0) {
        for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
            g_ptr_array_add(config->identities, expand(config, defaults[i]));
    }
}

static char *agent_path(const SshConfig *config)
{
    const char *value = config_value(config, "identityagent", "SSH_AUTH_SOCK");
    if (g_str_equal(value, "SSH_AUTH_SOCK") || (value[0] == '$' && value[1] != '{'))
        return g_strdup(g_getenv(value + (value[0] == '$')));
    return g_str_equal(value, "none") ? NULL : expand(config, value);
}

SshConfig *config_parse(const char *text, const LoginRequest *request, const char *home)
{
    SshConfig *config = g_new(SshConfig, 1);
    *config = (SshConfig){request, g_strsplit(text, "\n", -1), g_strdup(home),
                          .identities = argv_new(), .known_hosts = argv_new()};
    config->hostname = config_value(config, "hostname", request->host);
    config->user = config_value(config, "user", request->user ? request->user : g_get_user_name());
    config->port = g_ascii_strtoull(config_value(config, "port", "0"), NULL, 10);
    if (!config->port)
        config->port = request->port ? request->port : 22;
    config->jump = config_get(config, "proxyjump");
    config->proxy = config_value(config, "proxycommand", config->jump);
    const char *control_path = config_get(config, "controlpath");
    config->control_path = control_path ? expand(config, control_path) : NULL;

    config->agent = agent_path(config);
    add_identities(config);
    config->identities_only = config_get(config, "identitiesonly");

    add_known_hosts(config, "userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2");
    if (config->known_hosts->len > 0 && !g_str_equal(config->known_hosts->pdata[0], "/dev/null"))
        config->record_in = config->known_hosts->pdata[0];
    add_known_hosts(config, "globalknownhostsfile", "/etc/ssh/ssh_known_hosts");
    config->strict = word_matches(config_value(config, "stricthostkeychecking", "ask"), "true yes");
    return config;
}

const char *config_beyond_libssh(const SshConfig *config)
{
    static const char *const keys[] = {
        "CertificateFile", "HostKeyAlias",     "PKCS11Provider", "KnownHostsCommand",
        "RevokedHostKeys", "VerifyHostKeyDNS", "BindAddress",    "NoHostAuthenticationForLocalhost",
        "BindInterface",
    };
    if (config->proxy)
        return config->jump ? "ProxyJump" : "ProxyCommand";
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (config_get(config, keys[i]))
            return keys[i];
    }
    bool is_off = word_matches(config_value(config, "pubkeyauthentication", "yes"), "no false");
    return is_off ? "PubkeyAuthentication" : NULL;
}

void config_free(SshConfig *config)
{
    g_strfreev(config->lines);
    g_free(config->home);
    g_free(config->control_path);
    g_free(config->agent);
    g_ptr_array_unref(config->identities);
    g_ptr_array_unref(config->known_hosts);
    g_free(config);
}
