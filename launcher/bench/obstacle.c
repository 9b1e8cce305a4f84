#include "launcher/bench/obstacle.h"

#include "launcher/link/remote.h"

void obstacle_advise_building(Finding *finding)
{
    finding_advise(
        finding, "give every host the same MPI. Unless it and the C library are those that "
                 "gpurun was built with,\nrun this in gpurun's source folder, where the job runs:\n"
                 "  cd mpi-glue/allreduce && mpicc -O2 -D_GNU_SOURCE *.c mpi/*.c -ldl -lm "
                 "-pthread -o gpurun-allreduce\n"
                 "copy the result to one path on every host, and start it as a job: gpurun -H "
                 "HOSTS PATH");
}

static void close_stream(void *stream)
{
    stream_close(stream);
}

void obstacles_look_for(const Cluster *cluster, const Plan *plan, GPtrArray *findings)
{
    g_autoptr(GPtrArray) trials = g_ptr_array_new_with_free_func(close_stream);
    for (unsigned i = 0; i < plan->job.host_count; i++) {
        const Member *member = cluster_member(cluster, i);
        g_ptr_array_add(trials, remote_run(member->connection.job_node,
                                           WORDS(member->facts->command[0], "--version"),
                                           member->facts->environment));
    }
    Deadline deadline = deadline_after(cluster->settings->start_timeout);
    for (unsigned i = 0; i < trials->len; i++) {
        Stream *trial = trials->pdata[i];
        if (stream_wait_end(trial, deadline) && stream_status(trial) == 0)
            continue;
        g_autofree char *trouble = stream_trouble(trial);
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "bench.program",
                                        cluster_member(cluster, i)->name,
                                        "cannot start the copy of the benchmark");
        finding_explain(finding, "%s", trouble);
        obstacle_advise_building(finding);
    }
}

const Finding *obstacles_find(const GPtrArray *findings)
{
    for (unsigned i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        if (finding->severity == SEVERITY_ERROR &&
            (g_str_has_prefix(finding->check, "mpi.") || g_str_has_prefix(finding->check, "job.") ||
             g_str_equal(finding->check, "bench.program")))
            return finding;
    }
    return NULL;
}
