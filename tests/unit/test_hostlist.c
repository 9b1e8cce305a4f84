#include "base/text.h"
#include "hostfile/hostlist.h"
#include "tests/unit/describe.h"

static const char *from_bytes(const char *bytes, size_t length)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = text_from_bytes(bytes, length, &error);
    g_autoptr(GPtrArray) hosts = text ? hostlist_parse(text, "hosts", 1, &error) : NULL;
    return describe_hosts(hosts, error);
}

static const char *from_file(const char *text)
{
    return from_bytes(text, strlen(text));
}

static const char *from_argument(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) hosts = hostlist_parse(text, "-H", 0, &error);
    return describe_hosts(hosts, error);
}

static void ways_to_write_the_same_hosts(void)
{
    const char *files[] = {
        "qs2:4,qs3:8",
        "qs2:4\nqs3:8\n",
        "qs2 slots=4\nqs3 slots=8 max_slots=16\n",
        "qs2 4\nqs3\t8",
        "qs2 max-slots=4\nqs3 SLOTS=8",
        "\xef\xbb\xbfqs2:4\r\nqs3:8\r\n",
        "qs2:4\rqs3:8\r",
        "# caf\xe9; old\n\n  qs2:4 # first\n// qs9:1\nqs3:8#second\n\n",
        ",qs2 : 4 ,, qs3: 8,\n,",
        "qs2 slots = 4\nqs3, slots= 8",
        "qs2:4 qs3:8",
        "\"qs2\",\"4\"\n\"qs3\",\"8\"",
        "qs2\u00a04\u200b\n\ufeffqs3:08",
        "qs2:4,qs9:0,qs3:8",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        ASSERT_TEXT(from_file(files[i]), "qs2:4 qs3:8");
}

static void users_ports_and_addresses(void)
{
    ASSERT_TEXT(from_file("root@qs2:4,my_alias.x-y"), "root@qs2:4 my_alias.x-y");
    ASSERT_TEXT(from_file("qs2 port=2222 username=al slots=2"), "al@qs2:2(port=2222)");
    ASSERT_TEXT(from_file("al@corp.example@10.0.0.1:2"), "al@corp.example@10.0.0.1:2");
    ASSERT_TEXT(from_file("[fd00::2]:4,root@[::1],fe80::1%eth0 2\nfd00:: 3"),
                "[fd00::2]:4 root@[::1] [fe80::1%eth0]:2 [fd00::]:3");
}

static void ranges(void)
{
    ASSERT_TEXT(from_argument("gpu[08-10,20]:8,b"), "gpu08:8 gpu09:8 gpu10:8 gpu20:8 b");
    ASSERT_TEXT(from_argument("r[1-2]n[9-10].x"), "r1n9.x r1n10.x r2n9.x r2n10.x");
    ASSERT_TEXT(from_argument("al@10.0.0.[1 - 2, 7]"), "al@10.0.0.1 al@10.0.0.2 al@10.0.0.7");
}

static void repeated_bare_names_are_slots(void)
{
    ASSERT_TEXT(from_file("a\nb\na\nc\nA\nb\n"), "a:3 b:2 c:1");
    ASSERT_TEXT(from_file("a\nb\n"), "a b");
    ASSERT_TEXT(from_argument("a,a,b:4"), "a:2 b:4");
}

static void errors_name_the_line_and_cause(void)
{
    const char *cases[][2] = {
        {"a:1\r\n\r\nqs2:four", "hosts:3: 'four' is not a slot count"},
        {"qs2 four", "hosts:1: 'four' is not a slot count"},
        {"qs2:-1", "'-1' is not a slot count"},
        {"qs2:", "'' is not a slot count"},
        {"qs2:12345", "give an SSH port with -p"},
        {"qs2:99999999999999999999", "is not a slot count"},
        {"qs2:4\nqs2:8", "hosts:2: 'qs2' is given two slot counts (see line 1)"},
        {"qs2:4,qs2:4", "is given two slot counts"},
        {"qs2:4 slots=8", "is given two slot counts"},
        {"qs2\nqs2:4", "both with and without slots"},
        {"g[1-4]\ng[3-6]", "hosts:2: 'g3' is listed twice"},
        {"a@qs2\nb@qs2", "different users or ports"},
        {"qs2 slots=9 max_slots=8", "more than its max_slots=8"},
        {"qs2 slot=4", "'slot=4' is none of slots="},
        {"qs2 port=0", "'0' is not a port"},
        {"slots=4", "has no host name"},
        {":4", "the host name is missing"},
        {"-oProxyCommand=x", "it starts with '-'"},
        {"root@-v", "it starts with '-'"},
        {"qs2 username=-l", "is not a user name"},
        {"@qs2", "is not a user name"},
        {"qs$2", "is not a host name"},
        {"qs\x1b[1]", "'qs\\u001b1' is not a host name"},
        {"10.0.0.256", "nor an IPv4 address"},
        {"qs2:22:4", "neither NAME:SLOTS nor an IPv6 address"},
        {"host,slots\nqs2,4", "hosts:1: 'slots' is not a host"},
        {"qs2:4 ; spare", "';' means nothing here"},
        {"g[3-1]", "runs backwards"},
        {"g[1-04]", "padded differently"},
        {"g[1 2]", "has a bad range"},
        {"g[a-c]", "has a bad range"},
        {"g[]", "has an empty range"},
        {"g[1-2:4", "has a '[' with no ']'"},
        {"", "hosts: the host list is empty"},
        {"# none\n", "hosts: the host list is empty"},
        {"a:0", "every host has 0 slots"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ASSERT_CONTAINS(from_file(cases[i][0]), cases[i][1]);
    ASSERT_CONTAINS(from_argument("gpu1,2"), "-H: '2' is not a host name");
}

static void other_encodings_are_refused(void)
{
    ASSERT_CONTAINS(from_bytes("\xff\xfeq\0s\0", 6), "UTF-16");
    ASSERT_CONTAINS(from_bytes("q\0s\0", 4), "UTF-16");
    ASSERT_CONTAINS(from_file("a\n\033[32mqs2\033[0m:4"), "hosts:2: the line has a terminal's");
    ASSERT_CONTAINS(from_bytes("\0q\0s", 4), "UTF-16");
    ASSERT_CONTAINS(from_bytes("qs2:4\0qs3", 9), "not text");
}

static void limits(void)
{
    g_autoptr(GPtrArray) most = hostlist_parse("g[1-65536]", "-H", 0, NULL);
    ASSERT_NUMBER(most->len, HOST_MAX_COUNT);
    ASSERT_CONTAINS(from_file("g[1-65536],h"), "the limit is 65536");
    ASSERT_CONTAINS(from_file("gpu[1-999999999]"), "the limit is 65536");
    ASSERT_CONTAINS(from_file("g[0-18446744073709551614]"), "the limit is 65536");
    ASSERT_CONTAINS(from_file("a[1-999]b[1-999]"), "the limit is 65536");
    ASSERT_TEXT(from_file("a:4096"), "a:4096");
    ASSERT_CONTAINS(from_file("a:4097"), "from 0 to 4096");
    ASSERT_CONTAINS(from_file(test_keep(g_strnfill(256, 'a'))), "too long for a host name");
}

static void any_text_gives_sound_hosts_or_an_error(void)
{
    const char *pieces[] = {"a", "b", "1", "0", "-", ",",  ":",  "::",     "[",    "]",
                            "@", " ", "=", "#", ".", "\n", "\"", "slots=", "\xc2", "[1-3]"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 1, 9); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) hosts = hostlist_parse(text->str, "hosts", 1, &error);
        CU_ASSERT(hosts ? !error && hosts->len > 0 : g_str_has_prefix(error->message, "hosts:"));
        for (unsigned i = 0; hosts && i < hosts->len; i++)
            CU_ASSERT(host_check_name(((Host *)hosts->pdata[i])->name, NULL));
    }
}

TESTS(TEST(ways_to_write_the_same_hosts), TEST(users_ports_and_addresses), TEST(ranges),
      TEST(repeated_bare_names_are_slots), TEST(errors_name_the_line_and_cause),
      TEST(other_encodings_are_refused), TEST(limits),
      TEST(any_text_gives_sound_hosts_or_an_error));
