#include "launcher/transport/ssh/config.h"

#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    char **lines;
    const char *alias, *home;
    SshConfig *config;
} Parser;

static const char *value_if(const char *line, const char *key)
{
    size_t length = strlen(key);
    bool matches = g_ascii_strncasecmp(line, key, length) == 0 && line[length] == ' ';
    return matches ? line + length + 1 : NULL;
}

static const char *value_or(const Parser *parser, const char *key, const char *fallback)
{
    for (char **line = parser->lines; *line; line++) {
        const char *value = value_if(*line, key);
        if (value)
            return value;
    }
    return fallback;
}

/* NULL if the setting is missing or off. */
static const char *enabled(const Parser *parser, const char *key)
{
    static const char *const off[] = {"none", "no", "false", NULL};
    const char *value = value_or(parser, key, "none");
    return g_strv_contains(off, value) ? NULL : value;
}

static char *token_value(const Parser *parser, char token)
{
    const SshConfig *config = parser->config;
    const char *machine = g_get_host_name();
    switch (token) {
    case 'C': {
        g_autofree char *all =
            g_strdup_printf("%s%s%u%s", machine, config->hostname, config->port, config->user);
        return g_compute_checksum_for_string(G_CHECKSUM_SHA1, all, -1);
    }
    case 'd':
        return g_strdup(parser->home);
    case 'h':
        return g_strdup(config->hostname);
    case 'i':
        return g_strdup_printf("%u", getuid());
    case 'L':
        return g_strndup(machine, strcspn(machine, "."));
    case 'l':
        return g_strdup(machine);
    case 'k':
    case 'n':
        return g_strdup(parser->alias);
    case 'p':
        return g_strdup_printf("%u", config->port);
    case 'r':
        return g_strdup(config->user);
    case 'u':
        return g_strdup(g_get_user_name());
    case '%':
        return g_strdup("%");
    default:
        return g_strdup_printf("%%%c", token);
    }
}

/* Which paths `ssh -G` has expanded already depends on its version. */
static char *expand(const Parser *parser, const char *path)
{
    bool in_home = g_str_has_prefix(path, "~/");
    GString *out = g_string_new(in_home ? parser->home : "");
    for (const char *c = path + in_home; *c; c++) {
        const char *brace = g_str_has_prefix(c, "${") ? strchr(c, '}') : NULL;
        if (brace) {
            g_autofree char *name = g_strndup(c + 2, brace - c - 2);
            const char *value = g_getenv(name);
            g_string_append(out, value ? value : "");
            c = brace;
        } else if (c[0] == '%' && c[1]) {
            g_autofree char *value = token_value(parser, *++c);
            g_string_append(out, value);
        } else {
            g_string_append_c(out, *c);
        }
    }
    return g_string_free(out, FALSE);
}

/* The paths share a line without quotes, so a space may also be a part of one. */
static void add_known_hosts(const Parser *parser, const char *paths)
{
    if (g_str_equal(paths, "none"))
        return;
    g_auto(GStrv) words = g_strsplit(paths, " ", -1);
    for (char **word = words; *word;) {
        char *path = expand(parser, *word++);
        while (*word && !strchr("/~", **word) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            g_autofree char *start = path;
            path = g_strconcat(start, " ", *word++, NULL);
        }
        g_ptr_array_add(parser->config->known_hosts, path);
    }
}

static void read_host_keys(const Parser *parser)
{
    SshConfig *config = parser->config;
    add_known_hosts(
        parser, value_or(parser, "userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2"));
    if (config->known_hosts->len > 0 && !g_str_equal(config->known_hosts->pdata[0], "/dev/null"))
        config->record_in = g_strdup(config->known_hosts->pdata[0]);
    add_known_hosts(parser, value_or(parser, "globalknownhostsfile", "/etc/ssh/ssh_known_hosts"));
    config->hash_known_hosts = enabled(parser, "hashknownhosts");
    const char *checking = value_or(parser, "stricthostkeychecking", "ask");
    config->strict = g_str_equal(checking, "true") || g_str_equal(checking, "yes");
}

static void read_identities(const Parser *parser, const char *key)
{
    GPtrArray *identities = parser->config->identities;
    if (key)
        g_ptr_array_add(identities, g_strdup(key));
    for (char **line = parser->lines; *line; line++) {
        const char *path = value_if(*line, "identityfile");
        if (path && g_strcmp0(path, key) != 0)
            g_ptr_array_add(identities, expand(parser, path));
    }
    static const char *const defaults[] = {"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"};
    if (identities->len == 0) {
        for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
            g_ptr_array_add(identities, expand(parser, defaults[i]));
    }
    parser->config->identities_only = enabled(parser, "identitiesonly");
}

static char *agent_path(const Parser *parser)
{
    const char *value = value_or(parser, "identityagent", "SSH_AUTH_SOCK");
    if (g_str_equal(value, "none"))
        return NULL;
    if (g_str_equal(value, "SSH_AUTH_SOCK"))
        return g_strdup(g_getenv(value));
    if (value[0] == '$' && value[1] != '{')
        return g_strdup(g_getenv(value + 1));
    return expand(parser, value);
}

static const char *setting_beyond_libssh(const Parser *parser)
{
    static const char *const keys[] = {
        "ProxyJump",         "CertificateFile",
        "HostKeyAlias",      "PKCS11Provider",
        "KnownHostsCommand", "RevokedHostKeys",
        "VerifyHostKeyDNS",  "NoHostAuthenticationForLocalhost",
        "BindAddress",       "BindInterface",
    };
    if (parser->config->proxy_command)
        return "ProxyCommand";
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (enabled(parser, keys[i]))
            return keys[i];
    }
    const char *public_keys = value_or(parser, "pubkeyauthentication", "yes");
    if (g_str_equal(public_keys, "no") || g_str_equal(public_keys, "false"))
        return "PubkeyAuthentication";
    return NULL;
}

/* Older clients reject these options, so each is given only where the config uses it. */
static void read_overrides(const Parser *parser)
{
    GPtrArray *overrides = parser->config->overrides;
    if (!g_str_equal(value_or(parser, "sessiontype", "default"), "default"))
        g_ptr_array_add(overrides, "-oSessionType=default");
    if (enabled(parser, "stdinnull"))
        g_ptr_array_add(overrides, "-oStdinNull=no");
    if (enabled(parser, "forkafterauthentication"))
        g_ptr_array_add(overrides, "-oForkAfterAuthentication=no");
}

static void read_destination(const Parser *parser, const LoginRequest *request)
{
    SshConfig *config = parser->config;
    config->hostname = g_strdup(value_or(parser, "hostname", request->host));
    config->user =
        g_strdup(value_or(parser, "user", request->user ? request->user : g_get_user_name()));
    config->port = g_ascii_strtoull(value_or(parser, "port", "0"), NULL, 10);
    if (!config->port)
        config->port = request->port ? request->port : 22;
    const char *family = value_or(parser, "addressfamily", "any");
    config->address_family = g_str_equal(family, "inet")    ? AF_INET
                             : g_str_equal(family, "inet6") ? AF_INET6
                                                            : AF_UNSPEC;
    config->jump = g_strdup(enabled(parser, "proxyjump"));
    config->proxy_command = g_strdup(value_or(parser, "proxycommand", NULL));
    const char *control_path = enabled(parser, "controlpath");
    config->control_path = control_path ? expand(parser, control_path) : NULL;
}

SshConfig *config_parse(const char *text, const LoginRequest *request, const char *home)
{
    SshConfig *config = g_new0(SshConfig, 1);
    config->identities = g_ptr_array_new_with_free_func(g_free);
    config->known_hosts = g_ptr_array_new_with_free_func(g_free);
    config->overrides = g_ptr_array_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    const Parser parser = {lines, request->host, home, config};

    read_destination(&parser, request);
    read_identities(&parser, request->key);
    read_host_keys(&parser);
    read_overrides(&parser);
    config->agent = agent_path(&parser);
    config->ciphers = g_strdup(enabled(&parser, "ciphers"));
    config->macs = g_strdup(enabled(&parser, "macs"));
    config->key_exchanges = g_strdup(enabled(&parser, "kexalgorithms"));
    config->host_key_algorithms = g_strdup(enabled(&parser, "hostkeyalgorithms"));
    config->beyond_libssh = setting_beyond_libssh(&parser);
    return config;
}

char *config_home(void)
{
    struct passwd entry, *found = NULL;
    char strings[16384];
    getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
    return g_strdup(found ? found->pw_dir : g_get_home_dir());
}

void config_free(SshConfig *config)
{
    g_free(config->hostname);
    g_free(config->user);
    g_free(config->jump);
    g_free(config->proxy_command);
    g_free(config->control_path);
    g_free(config->agent);
    g_ptr_array_unref(config->identities);
    g_ptr_array_unref(config->known_hosts);
    g_free(config->record_in);
    g_free(config->ciphers);
    g_free(config->macs);
    g_free(config->key_exchanges);
    g_free(config->host_key_algorithms);
    g_ptr_array_unref(config->overrides);
    g_free(config);
}
