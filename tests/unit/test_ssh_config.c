#include "harness.h"
#include "launcher/transport/ssh/openssh.h"

static const LoginRequest plain = {"gpu_1", .command = "run it"};

static SshConfig *parse(const char *text)
{
    return config_parse(text, &plain, "/home/me");
}

static const char *joined(const GPtrArray *words)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < words->len; i++)
        g_string_append_printf(text, "%s%s", i ? "|" : "", (char *)words->pdata[i]);
    return test_keep(g_string_free(text, FALSE));
}

static const char *command_line(const LoginRequest *request, const char *config_text)
{
    g_autoptr(SshConfig) config = config_parse(config_text, request, "/home/me");
    g_auto(GStrv) argv = openssh_argv(config, false, request->command);
    return test_keep(g_strjoinv("|", argv));
}

static void without_a_client_the_defaults_apply(void)
{
    const LoginRequest request = {"qs2", "bob", 2222};
    g_autoptr(SshConfig) config = config_parse("", &request, "/home/me");
    ASSERT_TEXT(config->hostname, "qs2");
    ASSERT_TEXT(config->user, "bob");
    ASSERT_NUMBER(config->port, 2222);
    ASSERT_CONTAINS(joined(config->identities), "/home/me/.ssh/id_ed25519");
    ASSERT_TEXT(config->record_in, "/home/me/.ssh/known_hosts");
    ASSERT_TEXT(config_beyond_libssh(config), NULL);
    CU_ASSERT_FALSE(config->strict);
}

static void the_destination_is_read(void)
{
    g_autoptr(SshConfig) config = parse("host gpu_1\nuser ann\nhostname fd00::2\nport 2200\n"
                                        "addressfamily inet6\nuserknownhostsfile /k\n");
    ASSERT_TEXT(config->hostname, "fd00::2");
    ASSERT_TEXT(config->user, "ann");
    ASSERT_NUMBER(config->port, 2200);
    ASSERT_TEXT(config_get(config, "AddressFamily"), "inet6");
}

static void paths_are_expanded(void)
{
    g_setenv("KEYS", "/keys", TRUE);
    g_autoptr(SshConfig) config = parse("user ann\nhostname h\nport 7\n"
                                        "identityfile ~/.ssh/%h-%r-%p\n"
                                        "identityfile %d/%n 100%%\n"
                                        "identityfile ${KEYS}/k%\n");
    ASSERT_TEXT(joined(config->identities), "/home/me/.ssh/h-ann-7|/home/me/gpu_1 100%|/keys/k%");
}

static void the_named_key_is_first_and_literal(void)
{
    const LoginRequest request = {"qs2", .key = "/k/%h"};
    g_autoptr(SshConfig) config =
        config_parse("identityfile /other\nidentityfile /k/%h\n", &request, "/home/me");
    ASSERT_TEXT(joined(config->identities), "/k/%h|/other");
}

static void known_hosts_paths_may_hold_spaces(void)
{
    test_write_file("first", "");
    g_autoptr(SshConfig) config =
        parse("userknownhostsfile /home/a b/hosts ~/two\nglobalknownhostsfile first second\n");
    ASSERT_TEXT(joined(config->known_hosts), "/home/a b/hosts|/home/me/two|first|second");
    ASSERT_TEXT(config->record_in, "/home/a b/hosts");
}

static void keys_may_be_recorded_nowhere(void)
{
    g_autoptr(SshConfig) discarded = parse("userknownhostsfile /dev/null\n");
    g_autoptr(SshConfig) none = parse("userknownhostsfile none\n");
    ASSERT_TEXT(discarded->record_in, NULL);
    ASSERT_TEXT(none->record_in, NULL);
}

static void the_agent_follows_identity_agent(void)
{
    g_setenv("SSH_AUTH_SOCK", "/usual", TRUE);
    g_setenv("OTHER", "/other", TRUE);
    const char *cases[][2] = {{"", "/usual"},
                              {"identityagent SSH_AUTH_SOCK", "/usual"},
                              {"identityagent none", NULL},
                              {"identityagent $OTHER", "/other"},
                              {"identityagent ~/sock", "/home/me/sock"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SshConfig) config = parse(cases[i][0]);
        ASSERT_TEXT(config->agent, cases[i][1]);
    }
}

static void settings_beyond_libssh_are_named(void)
{
    const char *cases[][2] = {{"proxyjump gate", "ProxyJump"},
                              {"proxycommand nc %h %p", "ProxyCommand"},
                              {"hostkeyalias fleet", "HostKeyAlias"},
                              {"certificatefile ~/c", "CertificateFile"},
                              {"pubkeyauthentication false", "PubkeyAuthentication"},
                              {"verifyhostkeydns false\npubkeyauthentication true", NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SshConfig) config = parse(cases[i][0]);
        ASSERT_TEXT(config_beyond_libssh(config), cases[i][1]);
    }
}

static void ssh_accepts_new_keys_unless_the_config_is_stricter(void)
{
    ASSERT_CONTAINS(command_line(&plain, "stricthostkeychecking ask"), "=accept-new|");
    ASSERT_CONTAINS(command_line(&plain, "stricthostkeychecking false"), "=accept-new|");
    CU_ASSERT_PTR_NULL(strstr(command_line(&plain, "stricthostkeychecking true"), "accept-new"));
}

static void ssh_gets_newer_options_only_where_needed(void)
{
    CU_ASSERT_PTR_NULL(strstr(command_line(&plain, ""), "SessionType"));
    ASSERT_CONTAINS(command_line(&plain, "sessiontype none"), "|-oSessionType=default|");
}

static void ssh_does_not_end_a_silent_connection(void)
{
    ASSERT_CONTAINS(command_line(&plain, "serveraliveinterval 1"),
                    "|-oServerAliveInterval=0|-oTCPKeepAlive=no|");
}

static void the_users_words_come_before_ours(void)
{
    const LoginRequest request = {"qs2",
                                  "a b",
                                  7,
                                  "/k",
                                  (char *[]){"/usr/bin/ssh", "-F", "my config", NULL},
                                  .command = "run it"};
    ASSERT_CONTAINS(command_line(&request, ""), "/usr/bin/ssh|-F|my config|-T|-oBatchMode=yes|");
    ASSERT_CONTAINS(command_line(&request, ""), "|-l|a b|-p|7|-i|/k|--|qs2|run it");
}

static void another_program_gets_no_openssh_options(void)
{
    const LoginRequest request = {"qs2", .ssh_command = (char *[]){"kubexec.sh", NULL},
                                  .command = "run it"};
    ASSERT_TEXT(command_line(&request, ""), "kubexec.sh|qs2|run it");
}

TESTS(TEST(without_a_client_the_defaults_apply), TEST(the_destination_is_read),
      TEST(paths_are_expanded), TEST(the_named_key_is_first_and_literal),
      TEST(known_hosts_paths_may_hold_spaces), TEST(keys_may_be_recorded_nowhere),
      TEST(the_agent_follows_identity_agent), TEST(settings_beyond_libssh_are_named),
      TEST(ssh_accepts_new_keys_unless_the_config_is_stricter),
      TEST(ssh_gets_newer_options_only_where_needed), TEST(ssh_does_not_end_a_silent_connection),
      TEST(the_users_words_come_before_ours), TEST(another_program_gets_no_openssh_options));
