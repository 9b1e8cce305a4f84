/* What programs on three hosts print, through every parser and check to the findings' text.
 *
 * An input is sections that start with a line "@HOSTS PART STATUS", with | for a NUL. HOSTS is a
 * bit for each host. PART is a Look, or else one of those below. */
#include "base/printable.h"
#include "launcher/checks/checks.h"
#include "launcher/job/testimony.h"
#include "launcher/probe/candidate.h"
#include "launcher/transport/container/engine.h"
#include "mpi-glue/store.h"
#include "tests/fuzz/target.h"

#include <string.h>

enum {
    HOST_COUNT = 3,
    PART_INTERFACES = 20,
    PART_INSPECTION,
    PART_OTHER,
    PART_COUNT,
};
G_STATIC_ASSERT((int)LOOK_COUNT <= (int)PART_INTERFACES);

typedef struct {
    GString *texts[PART_COUNT];
    int statuses[PART_COUNT];
} Printed;

static void read_sections(const char *input, Printed hosts[HOST_COUNT])
{
    g_auto(GStrv) sections = g_strsplit(input, "\n@", -1);
    for (char **section = sections; *section; section++) {
        char *rest;
        guint64 which = g_ascii_strtoull(*section, &rest, 10);
        unsigned part = g_ascii_strtoull(rest, &rest, 10) % PART_COUNT;
        int status = (int)(g_ascii_strtoull(rest, &rest, 10) % 4) - 1;
        rest += *rest == '\n';
        for (unsigned i = 0; i < HOST_COUNT; i++) {
            if (!(which >> i & 1))
                continue;
            if (!hosts[i].texts[part])
                hosts[i].texts[part] = g_string_new(NULL);
            g_string_append(hosts[i].texts[part], rest);
            hosts[i].statuses[part] = status;
        }
    }
}

static const char *text_of(const Printed *printed, unsigned part)
{
    return printed->texts[part] ? printed->texts[part]->str : "";
}

static Facts *make_facts(const Printed *printed, char **command)
{
    Facts *facts = g_new(Facts, 1);
    *facts = (Facts){.interfaces = interfaces_read(text_of(printed, PART_INTERFACES)),
                     .workdir = g_strdup("/work"),
                     .command = g_strdupv(command),
                     .program = program_read(command, text_of(printed, PART_INSPECTION)),
                     .has_program = true,
                     .python = g_strdup("python"),
                     .script = g_strdup(command[1]),
                     .tools = g_hash_table_new(g_str_hash, g_str_equal),
                     .mpi_version = g_strdup("mpirun (Open MPI) 4.1.4\n"),
                     .slots = 2};
    g_hash_table_insert(facts->tools, "mpirun", "/bin/mpirun");
    g_hash_table_insert(facts->tools, "orted", "/bin/orted");
    return facts;
}

static Health *make_health(const Printed *printed)
{
    Health *health = health_new(true);
    for (Look look = 0; look < LOOK_COUNT; look++) {
        GString *output = printed->texts[look];
        if (!output)
            continue;
        if (look == LOOK_GPUS)
            gpu_query_adapt(&health->query, output->str);
        g_autofree char *trouble = printed->statuses[look] ? printable_tail(output->str, 5) : NULL;
        g_strdelimit(output->str, "|", '\0');
        health_record(health, look, output, output->str, printed->statuses[look], trouble);
    }
    return health;
}

static void read_other(const char *text)
{
    testimony_read(text);
    engine_read("docker", 0, text, text);
    mpi_recognise(text);
    g_autoptr(GArray) seats = placement_fill((const unsigned[]){2}, 1, 2);
    Store *store = store_new(seats, (const char *[]){"a"});
    GString *reply = store_answer(store, text, strlen(text));
    if (reply)
        g_string_free(reply, TRUE);
    store_free(store);
}

static void choose_network(Cluster *cluster, GPtrArray *findings)
{
    NetworkHost hosts[HOST_COUNT];
    for (unsigned i = 0; i < HOST_COUNT; i++)
        hosts[i] = (NetworkHost){cluster_member(cluster, i)->name,
                                 cluster_member(cluster, i)->facts->interfaces};
    g_autoptr(GPtrArray) candidates = candidates_propose(hosts, HOST_COUNT, findings);
    for (unsigned i = 0; candidates->len > 0 && i < HOST_COUNT; i++)
        cluster_member(cluster, i)->interface =
            ((const Candidate *)candidates->pdata[0])->interfaces->pdata[i];
}

static void check_fit_to_show(GPtrArray *findings)
{
    findings_merge(findings);
    for (unsigned i = 0; i < findings->len; i++) {
        g_autofree char *message = finding_message(findings->pdata[i]);
        g_autofree char *fix = finding_fix(findings->pdata[i]);
        g_autofree char *both = g_strconcat(message, fix, NULL), *clean = printable(both, "");
        g_assert(g_str_equal(both, clean));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static JobSpec *spec;
    if (!spec)
        spec = spec_load((char *[]){"gpurun", "check", "--config", "/dev/null", "-H", "a:2,b:2,c:2",
                                    "--require-path", "/data", "python", "train.py", NULL},
                         NULL);
    g_autofree char *input = g_strndup((const char *)data, size);
    Printed printed[HOST_COUNT] = {0};
    read_sections(input ? input : "", printed);
    read_other(text_of(printed, PART_OTHER));

    Cluster *cluster = cluster_new(spec);
    for (unsigned i = 0; i < HOST_COUNT; i++) {
        Member *member = cluster_member(cluster, i);
        member->connection.venue = i ? VENUE_CONTAINER : VENUE_HOST;
        member->facts = make_facts(&printed[i], spec->command);
        member->health = make_health(&printed[i]);
        for (unsigned part = 0; part < PART_COUNT; part++) {
            if (printed[i].texts[part])
                g_string_free(printed[i].texts[part], TRUE);
        }
    }
    g_autoptr(GPtrArray) findings = findings_new();
    choose_network(cluster, findings);
    g_autoptr(Lineup) lineup = lineup_make(cluster, findings, NULL);
    checks_run(lineup, findings);
    check_fit_to_show(findings);
    g_source_remove(cluster->heartbeat);
    cluster_free(cluster);
    return 0;
}
