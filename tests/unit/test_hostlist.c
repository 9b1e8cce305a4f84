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

static void a_spreadsheet_with_a_header_gives_the_same_hosts(void)
{
    const char *files[] = {
        "host,gpus\nqs2,4\nqs3,8\n",
        "host,slots\nqs2,4\nqs3:8\n",
        "node,gpu\n\n# spare\nqs2,4\nqs3,8",
        "\xef\xbb\xbf\"Host Name\",\"Number of GPUs\"\r\n\"qs2\",\"4\"\r\n\"qs3\",\"8\"\r\n,\r\n",
        "Hostname;GPU_count;\nqs2;4;\nqs3;8;\n;;\n",
        "server\tnp\nqs2\t4\nqs3\t8",
        "NODE   GPUS\nqs2    4\nqs3\t8",
        "| host | gpus |\n| qs2 | 4 |\n| qs3 | 8 |",
        "gpus,host\n4,qs2\n#1,qs9\n8,qs3",
        ",host,gpus\n0,qs2,4\n1,qs3,8",
        "host,rack,Notes,gpus\nqs2,17,\"slow, see #3\",4\nqs3,,,8 # new, fast\nqs9,1,off,0",
        "name,ip,H100,count\nqs2,10.0.0.2,yes,4\nqs3,10.0.0.3,no,8",
        "# title\n,,\nHosts,,\nhost,gpus,\nqs2,4,\nqs3,8,",
        "Host,# GPUs\nqs2,4\nqs3,8",
        "hostname\nqs2:4\nqs3:8",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        ASSERT_TEXT(from_file(files[i]), "qs2:4 qs3:8");
    ASSERT_TEXT(from_file("Host\nqs2\nqs3"), "qs2 qs3");
    ASSERT_TEXT(from_file("host,notes\nqs2,spare"), "qs2");
    ASSERT_TEXT(from_file("host,port,user,gpus\ng[1,3],2222,al,2\nqs3,,,"),
                "al@g1:2(port=2222) al@g3:2(port=2222) qs3");
}

static void hosts_that_are_named_like_headings_stay_hosts(void)
{
    const char *cases[][2] = {
        {"host", "host"},
        {"host,4\nqs2,4", "host:4 qs2:4"},
        {"name 2\nqs2 4", "name:2 qs2:4"},
        {"host:1,gpus:2\nqs2,4", "host:1 gpus:2 qs2:4"},
        {"host\nhost\nqs2", "host:2 qs2:1"},
        {"server\nclient", "server client"},
        {"qs2\nhost\nqs3", "qs2 host qs3"},
        {"node,gpu\nqs2,qs3", "node gpu qs2 qs3"},
        {"node,gpu1\nqs2,4", "node gpu1 qs2:4"},
        {"alpha,beta\nqs2,4", "alpha beta qs2:4"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ASSERT_TEXT(from_file(cases[i][0]), cases[i][1]);
    ASSERT_TEXT(from_argument("host,gpus"), "host gpus");
}

static void an_unclear_spreadsheet_is_refused(void)
{
    const char *cases[][2] = {
        {"host\nqs2", "hosts:1: 'host' may be a heading or a host"},
        {"host,gpus\n", "the host list is empty"},
        {"host,cards\nqs2,4", "hosts:2: '4' may be a slot count, but no column"},
        {"Rechner,GPUs\nqs2,4", "hosts:1: the line is a header, but no column has the heading"},
        {"host,gpus,slots\nqs2,4,2", "hosts:1: 'slots' means the same as the heading of column 2"},
        {"Cluster,\nhost,gpus\nqs2,4", "hosts:2: the line is a header, but other lines"},
        {"host,gpus\nqs2,4\nhost,gpus", "hosts:3: 'gpus' is not a slot count"},
        {"host,gpus\nqs2,A100", "hosts:2: 'A100' is not a slot count"},
        {"host,gpus\nqs2,4,qs3", "hosts:2: 'qs3' is in column 3, which has no heading"},
        {"host,gpus\nqs2,#N/A", "hosts:2: '#N/A' is a spreadsheet's error"},
        {"host,gpus\n\"qs2,qs3\",4", "hosts:2: 'qs2,qs3' is more than one host"},
        {"host,gpus\n,4", "hosts:2: 'slots=4' has no host name"},
        {"host,gpus\nqs2,4\nTotal,4", "hosts:3: 'Total' is not a host"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ASSERT_CONTAINS(from_file(cases[i][0]), cases[i][1]);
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
        {"qs2:4\nslots", "hosts:2: 'slots' is not a host"},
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
    const char *pieces[] = {
        "a", "b", "1", "0",  "-",  ",",      ":",    "::",    "[",    "]",    "@", " ",
        "=", "#", ".", "\n", "\"", "slots=", "\xc2", "[1-3]", "host", "gpus", ";", "\t"};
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

TESTS(TEST(ways_to_write_the_same_hosts), TEST(a_spreadsheet_with_a_header_gives_the_same_hosts),
      TEST(hosts_that_are_named_like_headings_stay_hosts), TEST(an_unclear_spreadsheet_is_refused),
      TEST(users_ports_and_addresses), TEST(ranges), TEST(repeated_bare_names_are_slots),
      TEST(errors_name_the_line_and_cause), TEST(other_encodings_are_refused), TEST(limits),
      TEST(any_text_gives_sound_hosts_or_an_error));
