#include "harness.h"
#include "launcher/transport/ssh/knownhosts.h"

#include <errno.h>

#define KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJj/RrYxd4HbwHJVb22pJ7+PSTk+DwWx2zpaLQ6QrQCx"
#define OTHER_KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILyu68gIpZ9HZlfrTM1Fy/FyxaEGmdC68BCHjDuuxkD/"
#define ECDSA_KEY \
    "ecdsa-sha2-nistp256 " \
    "AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBGg64dMZLvlsWEIH5sTAyZDGsHwIQeVoCPBbFVLH" \
    "rNrfjrkO4yk8lgnmw6Qdj3x8wZq2F3yhaxwEf17+do2lf7Q="
/* From ssh-keygen -H. */
#define HASHED_QS2 "|1|KzaHHCG/I5cycqpLzBC+3bgxpOY=|n8Fe0WdIsC2yBW9RbsgMqRdBEX0="

static SshConfig *config_for(const char *host, unsigned port)
{
    static LoginRequest request;
    request = (LoginRequest){host, .port = port};
    return config_parse("globalknownhostsfile ~/global", &request, ".");
}

static KnownHost *find(const char *text, const char *host, unsigned port)
{
    test_write_file(".ssh/known_hosts", text);
    g_autoptr(SshConfig) config = config_for(host, port);
    return known_host_find(config);
}

static HostKeyStatus status(const char *text, const char *host, unsigned port)
{
    g_autoptr(KnownHost) known = find(text, host, port);
    return known_host_check(known, KEY);
}

static const char *recorded(void)
{
    char *text = NULL;
    g_file_get_contents(".ssh/known_hosts", &text, NULL, NULL);
    return test_keep(text);
}

static void names_match_as_in_openssh(void)
{
    ASSERT_NUMBER(status("qs1,QS2 " KEY " comment\n", "Qs2", 22), HOST_KEY_KNOWN);
    ASSERT_NUMBER(status(" \tqs2\t" KEY "\r\n", "qs2", 22), HOST_KEY_KNOWN);
    ASSERT_NUMBER(status("q*,x " KEY, "qs2", 22), HOST_KEY_KNOWN);
    ASSERT_NUMBER(status("qs? " KEY, "qs22", 22), HOST_KEY_NEW);
    ASSERT_NUMBER(status("q*,!qs2 " KEY, "qs2", 22), HOST_KEY_NEW);
    ASSERT_NUMBER(status("#x,qs2 " KEY, "qs2", 22), HOST_KEY_NEW);
    ASSERT_NUMBER(status(HASHED_QS2 " " KEY, "qs2", 22), HOST_KEY_KNOWN);
    ASSERT_NUMBER(status(HASHED_QS2 " " KEY, "qs3", 22), HOST_KEY_NEW);
}

static void any_other_key_on_record_means_a_change(void)
{
    ASSERT_NUMBER(status("qs2 " OTHER_KEY, "qs2", 22), HOST_KEY_CHANGED);
    ASSERT_NUMBER(status("qs2 " ECDSA_KEY, "qs2", 22), HOST_KEY_CHANGED);
    ASSERT_NUMBER(status("qs2 " OTHER_KEY "\nqs2 " KEY, "qs2", 22), HOST_KEY_KNOWN);
}

static void an_entry_without_the_port_can_only_vouch(void)
{
    ASSERT_NUMBER(status("qs2 " KEY, "qs2", 12345), HOST_KEY_KNOWN);
    ASSERT_NUMBER(status("qs2 " OTHER_KEY, "qs2", 12345), HOST_KEY_NEW);
    ASSERT_NUMBER(status("qs2 " KEY "\n[qs2]:12345 " OTHER_KEY, "qs2", 12345), HOST_KEY_CHANGED);
    ASSERT_NUMBER(status("[qs2]:12345 " KEY, "qs2", 22), HOST_KEY_NEW);
}

static void damaged_lines_hide_nothing(void)
{
#define DAMAGED "qs2\nqs2 ssh-ed25519\nqs2 ssh-ed25519 AAAA\nqs2 ssh-new AAAA\n|1|\n|1|a|b c d\n@\n"
    ASSERT_NUMBER(status(DAMAGED, "qs2", 22), HOST_KEY_NEW);
    ASSERT_NUMBER(status(DAMAGED "qs2 " OTHER_KEY, "qs2", 22), HOST_KEY_CHANGED);
}

static void the_file_with_the_old_key_is_named(void)
{
    test_write_file("global", "qs2 " OTHER_KEY);
    g_autoptr(SshConfig) config = config_for("qs2", 22);
    g_autoptr(KnownHost) known = known_host_find(config);
    ASSERT_NUMBER(known_host_check(known, KEY), HOST_KEY_CHANGED);
    ASSERT_TEXT(known->file, "./global");
}

static void markers_count_for_their_hosts_only(void)
{
    g_autoptr(KnownHost) inside = find("@cert-authority *.lab " KEY, "a.lab", 22);
    g_autoptr(KnownHost) outside = find("@cert-authority *.lab " KEY, "qs2", 22);
    g_autoptr(KnownHost) revoked = find("@revoked * " KEY, "qs2", 22);
    CU_ASSERT_TRUE(inside->has_markers);
    CU_ASSERT_FALSE(outside->has_markers);
    CU_ASSERT_TRUE(revoked->has_markers);
}

static void the_type_on_record_is_asked_for_first(void)
{
    g_autoptr(KnownHost) known = find("qs2 " ECDSA_KEY, "qs2", 22);
    const char *offered = "ssh-ed25519-cert-v01@openssh.com,ssh-ed25519,ecdsa-sha2-nistp256";
    ASSERT_TEXT(test_keep(known_host_prefer(known, offered)), "ecdsa-sha2-nistp256,ssh-ed25519");
}

static void a_key_is_recorded_once_on_a_line_of_its_own(void)
{
    test_write_file(".ssh/known_hosts", "# no newline");
    g_autoptr(SshConfig) config = config_for("QS2", 12345);
    ASSERT_NUMBER(known_host_record(config, KEY), 0);
    ASSERT_NUMBER(known_host_record(config, KEY), 0);
    ASSERT_TEXT(recorded(), "# no newline\n[qs2]:12345 " KEY "\n");
}

static void a_hashed_record_hides_the_name(void)
{
    const LoginRequest request = {"secret-host"};
    g_autoptr(SshConfig) config = config_parse("hashknownhosts yes", &request, ".");
    ASSERT_NUMBER(known_host_record(config, KEY), 0);
    CU_ASSERT_PTR_NULL(strstr(recorded(), "secret-host"));
    ASSERT_NUMBER(status(recorded(), "secret-host", 22), HOST_KEY_KNOWN);
}

static void a_failure_to_record_is_reported(void)
{
    test_write_file(".ssh", "not a folder");
    g_autoptr(SshConfig) config = config_for("qs2", 22);
    ASSERT_NUMBER(known_host_record(config, KEY), ENOTDIR);
}

TESTS(TEST(names_match_as_in_openssh), TEST(any_other_key_on_record_means_a_change),
      TEST(an_entry_without_the_port_can_only_vouch), TEST(damaged_lines_hide_nothing),
      TEST(the_file_with_the_old_key_is_named), TEST(markers_count_for_their_hosts_only),
      TEST(the_type_on_record_is_asked_for_first),
      TEST(a_key_is_recorded_once_on_a_line_of_its_own), TEST(a_hashed_record_hides_the_name),
      TEST(a_failure_to_record_is_reported));
