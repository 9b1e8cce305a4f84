#include "launcher/job/witness.h"

#include "launcher/fleet/remote.h"
#include "launcher/job/testimony.h"

#include <signal.h>

#define ANSWER_SECONDS 2

enum {
    FULL_DISK_BYTES = 1 << 20,
};

void witnesses_start(Job *job)
{
    job->witnesses = stream_array_new();
    /* A container may not read the kernel's log. */
    for (unsigned i = 0; i < job->plan->job.host_count; i++)
        g_ptr_array_add(job->witnesses,
                        remote_applet(cluster_member(job->cluster, i)->connection.host_helper,
                                      "witness", NULL));
}

/* A shell passes on its child's signal as a status. */
static bool was_killed(const Casualty *casualty)
{
    return casualty->kind == CASUALTY_HELPER ||
           shell_status(casualty->wait_status) == 128 + SIGKILL;
}

static void add_testimony(const Testimony *testimony, const Casualty *casualty, Finding *finding)
{
    if (testimony->oom_killed && was_killed(casualty)) {
        finding_explain_more(
            finding, "The kernel's OOM killer struck on " FINDING_HOST " during the job.\n%s",
            testimony->oom_line);
        finding_advise(finding, "use less host memory (fewer ranks or loader workers), or raise "
                                "the container's or the cgroup's limit");
    }
    if (*testimony->xid_line) {
        finding_explain_more(finding, "The GPU driver logged a new error:\n%s",
                             testimony->xid_line);
        finding_advise(finding,
                       "look the number up in NVIDIA's Xid catalog; --exclude " FINDING_HOST
                       " runs without the host");
    }
}

void witness_explain(const Job *job, const Casualty *casualty, Finding *finding)
{
    const Member *member = cluster_member(job->cluster, casualty->host);
    char **folders = WORDS(member->facts->workdir, "/tmp", "/dev/shm");
    g_autoptr(Stream) stat = remote_applet(member->connection.job_helper, "stat", folders);
    Stream *witness = job->witnesses->pdata[casualty->host];
    helper_tell_about(witness, WIRE_END_INPUT, 0);
    Deadline deadline = deadline_after(ANSWER_SECONDS);
    stream_wait_end(witness, deadline);
    stream_wait_end(stat, deadline);

    for (unsigned i = 0; folders[i]; i++) {
        gint64 free_bytes = remote_path_fact(stat, i).free_bytes;
        if (free_bytes < 0 || free_bytes >= FULL_DISK_BYTES ||
            (i > 0 && g_str_equal(folders[i], folders[0])))
            continue;
        finding_explain_more(finding, "The disk under %s is full.", folders[i]);
        finding_advise(finding, "make room under %s on " FINDING_HOST, folders[i]);
    }
    Testimony testimony = testimony_read(witness->output->str);
    add_testimony(&testimony, casualty, finding);
}
