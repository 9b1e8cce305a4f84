#include "launcher/job/stall.h"

#include "launcher/fleet/remote.h"
#include "launcher/job/ranks.h"
#include "launcher/job/verdict.h"
#include "launcher/view/console.h"

#include <string.h>

#define ANSWER_SECONDS 2
/* RAS waits 5 s for the ranks that do not answer it, and more for each hop. */
#define RAS_SECONDS 15

enum {
    RAS_PORT = 28028,
};

static Stream *ask_state(const Rank *rank)
{
    if (!rank_is_running(rank))
        return NULL;
    unsigned pid = rank->output.process->number;
    g_autofree char *stat = g_strdup_printf("/proc/%u/stat", pid),
                    *wchan = g_strdup_printf("/proc/%u/wchan", pid);
    return remote_applet(rank_helper(rank), "read", WORDS(stat, wchan));
}

static char *describe_state(const GString *files)
{
    const char *name_end = strrchr(files->str, ')');
    size_t stat_length = strlen(files->str);
    if (!name_end || !name_end[1] || stat_length == files->len)
        return g_strdup("has ended, but its children have not");
    const char *wchan = files->str + stat_length + 1;
    const char *in = strlen(wchan) > 1 ? " in " : "";
    switch (name_end[2]) {
    case 'R':
        return g_strdup("is running");
    case 'T':
    case 't':
        return g_strdup("is stopped by a signal or a debugger");
    case 'D':
        return g_strconcat("is stuck in the kernel", *in ? ", in " : "", *in ? wchan : "", NULL);
    default:
        return g_strconcat("is sleeping", in, *in ? wchan : "", NULL);
    }
}

static void show_rank(const Rank *rank, Stream *state, Deadline deadline)
{
    const Stream *process = rank->output.process;
    g_autofree char *text = !state ? verdict_exit_text(process->wait_status)
                            : stream_wait_end(state, deadline)
                                ? describe_state(state->output)
                                : g_strdup("cannot be asked: its host does not answer");
    console_say("    rank %u (process %u, silent for %.0f s) %s", rank->number, process->number,
                seconds_since(rank->output.last_time), text);
}

static void show_ranks(const Launch *launch)
{
    g_autoptr(GPtrArray) states = stream_array_new();
    for (unsigned i = 0; i < launch->rank_count; i++)
        g_ptr_array_add(states, ask_state(&launch->ranks[i]));
    Deadline deadline = deadline_after(ANSWER_SECONDS);
    for (unsigned host = 0; host < launch->host_count; host++) {
        console_say("  %s:", launch->hosts[host].name);
        for (unsigned i = 0; i < launch->rank_count; i++) {
            if (launch->ranks[i].host->position == host)
                show_rank(&launch->ranks[i], states->pdata[i], deadline);
        }
    }
}

static unsigned ras_port(const LaunchHost *host)
{
    const char *address = g_environ_getenv(host->facts->environment, "NCCL_RAS_ADDR");
    const char *colon = address ? strrchr(address, ':') : NULL;
    return colon ? (unsigned)g_ascii_strtoull(colon + 1, NULL, 10) : RAS_PORT;
}

/* Any process of the job reports on all of them. */
static void show_nccl(const Launch *launch)
{
    g_autoptr(GPtrArray) connections = stream_array_new();
    for (unsigned i = 0; i < launch->host_count; i++) {
        const LaunchHost *host = &launch->hosts[i];
        g_ptr_array_add(connections,
                        helper_connect(host->connection->job_helper, "127.0.0.1", ras_port(host)));
    }
    Deadline deadline = deadline_after(ANSWER_SECONDS);
    for (unsigned i = 0; i < connections->len; i++) {
        Stream *ras = connections->pdata[i];
        if (!stream_wait_open(ras, deadline))
            continue;
        static const char request[] = "VERBOSE STATUS\n";
        stream_write(ras, request, strlen(request));
        stream_wait_end(ras, deadline_after(RAS_SECONDS));
        console_say("NCCL's own report, from %s:", launch->hosts[i].name);
        g_auto(GStrv) lines = g_strsplit(
            ras->output->len ? g_strchomp(ras->output->str) : "it did not answer", "\n", -1);
        for (char **line = lines; *line; line++)
            console_say("  %s", *line);
        return;
    }
}

void stall_report(const Launch *launch, GPtrArray *findings)
{
    console_say("no rank has printed for %g s. This is what they are doing:",
                launch->spec->stall_timeout);
    show_ranks(launch);
    show_nccl(launch);
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "job.stalled", NULL,
                                    "no rank printed anything for %g s, so gpurun stopped the job",
                                    launch->spec->stall_timeout);
    finding_advise(finding, "look above for the rank that differs from the rest; if the job "
                            "was only quiet, raise --stall-timeout");
}
