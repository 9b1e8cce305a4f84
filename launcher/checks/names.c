/* How the hosts resolve each other's names. gpurun itself goes by addresses, but jobs may not. */
#include "launcher/checks/judges.h"

#include <string.h>

typedef struct {
    GHashTable *addresses; /* of each Member that answered, by the index of the name */
    const Member *target;
} Question;

/* "" for a name that does not resolve, as one that only ssh knows does not. NULL if the answer is
 * not whole. */
static char **read_addresses(const char *output, unsigned count)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    g_auto(GStrv) addresses = g_new0(char *, count + 1);
    unsigned name = 0;
    for (char **line = lines; *line && name < count; line++) {
        if (!strstr(*line, " STREAM"))
            continue;
        bool is_divider = g_str_has_prefix(*line, HEALTH_NAME_DIVIDER " ");
        if (!addresses[name])
            addresses[name] = g_strndup(*line, is_divider ? 0 : strcspn(*line, " "));
        name += is_divider;
    }
    return name == count ? g_steal_pointer(&addresses) : NULL;
}

static const char *address_at(const Member *member, const Question *question)
{
    char **addresses = g_hash_table_lookup(question->addresses, member);
    return addresses ? addresses[question->target->index] : "";
}

static bool is_loopback(const char *address)
{
    return g_str_has_prefix(address, "127.");
}

static bool has_address(const Member *member, const char *address)
{
    const GArray *interfaces = member->facts->interfaces;
    for (unsigned i = 0; i < interfaces->len; i++) {
        g_autofree char *own = interface_address(&g_array_index(interfaces, Interface, i));
        if (g_str_equal(own, address))
            return true;
    }
    return false;
}

static char *routable_address(const Member *member, const void *question)
{
    const char *address = address_at(member, question);
    return *address && !is_loopback(address) ? g_strdup(address) : NULL;
}

static void advise_hosts_file(Finding *finding, const Member *target)
{
    finding_advise(finding, "correct the line for %s in /etc/hosts on " FINDING_HOST "%s%s",
                   target->name, target->address ? "; the job reaches it at " : "",
                   target->address ? target->address : "");
}

static void blame_address(const Inquiry *inquiry, const Member *member, const Question *question)
{
    advise_hosts_file(blame(inquiry, SEVERITY_WARNING, member,
                            "has the address %s for %s, which is not that host's",
                            address_at(member, question), question->target->name),
                      question->target);
}

/* An address that all agree on may be one that is translated on the way. */
static void judge_name(const Inquiry *inquiry, const Question *question)
{
    g_autoptr(GPtrArray) oddities =
        inquiry_compare(inquiry, routable_address, question, TIE_TO_FIRST);
    const char *tolerated = oddities->len ? ((const Oddity *)oddities->pdata[0])->usual : NULL;
    for (unsigned i = 0; i < oddities->len; i++) {
        if (has_address(question->target, ((const Oddity *)oddities->pdata[i])->own))
            tolerated = NULL;
    }
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        const char *address = address_at(member, question);
        bool is_wrong = is_loopback(address)
                            ? !interfaces_are_the_same(member->facts->interfaces,
                                                       question->target->facts->interfaces)
                            : oddities->len > 0 && *address && g_strcmp0(address, tolerated) != 0 &&
                                  !has_address(question->target, address);
        if (is_wrong)
            blame_address(inquiry, member, question);
    }
}

/* Debian and Ubuntu are installed so, which makes it news only where hosts differ. */
static void judge_own_names(const Inquiry *inquiry, const GPtrArray *named, GHashTable *addresses)
{
    g_autoptr(GPtrArray) looping = g_ptr_array_new();
    for (unsigned i = 0; i < named->len; i++) {
        if (is_loopback(address_at(named->pdata[i], &(Question){addresses, named->pdata[i]})))
            g_ptr_array_add(looping, named->pdata[i]);
    }
    for (unsigned i = 0; i < looping->len; i++) {
        Finding *finding =
            blame(inquiry, looping->len == named->len ? SEVERITY_NOTE : SEVERITY_WARNING,
                  (const Member *)looping->pdata[i], "has a loopback address for its own name");
        finding_explain(finding, "gpurun gives MPI, NCCL and Gloo the real one. A program that "
                                 "looks the name up\nitself would listen where no other host can "
                                 "reach it.");
        finding_advise(finding, "give " FINDING_HOST " its real address in its own /etc/hosts");
    }
}

void judge_names(const Inquiry *inquiry)
{
    g_autoptr(GHashTable) addresses =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_strfreev);
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        Member *member = inquiry->members->pdata[i];
        const char *output = member->health->answers[LOOK_NAMES].output;
        char **own = output ? read_addresses(output, inquiry->spec->hosts->len) : NULL;
        if (own)
            g_hash_table_insert(addresses, member, own);
        else if (output)
            blame_unanswered(inquiry, member, "the addresses of the hosts' names", LOOK_NAMES);
        if (!g_hostname_is_ip_address(member->name) && !g_str_equal(member->name, "localhost"))
            g_ptr_array_add(named, member);
    }
    for (unsigned i = 0; i < named->len; i++)
        judge_name(inquiry, &(Question){addresses, named->pdata[i]});
    judge_own_names(inquiry, named, addresses);
}
