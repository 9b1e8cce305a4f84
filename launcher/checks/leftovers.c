/* Ranks and MPI daemons of this user whose launcher is gone. */
#include "base/argv.h"
#include "base/match.h"
#include "launcher/checks/functions.h"

#include <string.h>

#define DAEMONS "orted prted hydra_pmi_proxy"
/* These take in a process whose parent has died. */
#define ADOPTERS "systemd init docker-init tini dumb-init catatonit sleep"

enum {
    MAX_LISTED = 8,
    MAX_GENERATIONS = 64,
};

typedef struct {
    unsigned parent, user;
    bool is_rank;
    const char *name; /* NULL if there is no such process */
} Process;

static Process find_process(Readings *readings, unsigned id)
{
    const char *text = readings_text(readings, "processes=%u", id);
    if (!text)
        return (Process){0};
    char *rest;
    Process process = {(unsigned)g_ascii_strtoull(text, &rest, 10)};
    process.user = (unsigned)g_ascii_strtoull(rest, &rest, 10);
    process.is_rank = g_ascii_strtoull(rest, &rest, 10);
    process.name = rest + strspn(rest, " ");
    return process;
}

/* gpurun may itself have been started by something with a rank's variables. */
static bool is_ancestor(Readings *readings, unsigned id, unsigned descendant)
{
    for (unsigned i = 0; descendant && descendant != id && i < MAX_GENERATIONS; i++)
        descendant = find_process(readings, descendant).parent;
    return descendant == id;
}

void check_leftovers(const CheckContext *context, const HostInfo *host)
{
    Readings *readings = host->health->outside;
    if (host->health->answers[PROBE_PROCESSES].trouble) {
        report_unanswered(context, host, "which processes run", PROBE_PROCESSES);
        return;
    }
    unsigned self = (unsigned)MAX(
        number_match(readings_text(readings, "read=/proc/self/status"), "^Pid: +(\\d{1,9})"), 0);
    unsigned user = find_process(readings, self).user;
    g_autoptr(GPtrArray) keys = readings_keys(readings, "processes=*");
    g_autoptr(GPtrArray) names = argv_new();
    g_autoptr(GString) ids = g_string_new(NULL);
    for (unsigned i = 0; i < keys->len; i++) {
        unsigned id = (unsigned)g_ascii_strtoull(strchr(keys->pdata[i], '=') + 1, NULL, 10);
        Process process = find_process(readings, id),
                parent = find_process(readings, process.parent);
        if (!process.name || process.user != user ||
            !(process.is_rank || word_matches(process.name, DAEMONS)) ||
            !(process.parent == 1 || (parent.name && word_matches(parent.name, ADOPTERS))) ||
            is_ancestor(readings, id, self))
            continue;
        argv_add_printf(names, "%s (%u)", process.name, id);
        g_string_append_printf(ids, " %u", id);
    }
    if (names->len == 0)
        return;
    g_autofree char *list = list_some(names, MAX_LISTED);
    Finding *finding =
        report(context, SEVERITY_WARNING, host, "has processes of an earlier job: %s", list);
    finding_explain(finding, "They may hold GPUs and ports.");
    finding_advise(finding, "if that job is over, on " FINDING_HOST ": kill%s", ids->str);
}
