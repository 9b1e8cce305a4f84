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

/* 0 unless the text names an Open MPI. */
static guint64 open_mpi_major(const char *text)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("Open ?(?:MPI|RTE)\\)? v?(?=\\d)", text, G_REGEX_RAW, 0);
    return parts[0] && parts[1] ? g_ascii_strtoull(parts[1], NULL, 10) : 0;
}

/* NULL if there is none. Open MPI 4 and 5 have one soname, so the loader takes either, and it is
 * often the system's while mpirun is that of a conda environment. */
static char *find_trouble(Stream *trial, const char *mpirun_version, Deadline deadline)
{
    if (!stream_wait_end(trial, deadline) || stream_status(trial) != 0)
        return stream_trouble(trial);
    guint64 loaded = open_mpi_major(trial->output->str), starter = open_mpi_major(mpirun_version);
    if (!loaded || !starter || loaded == starter)
        return NULL;
    return g_strdup_printf(
        "It loads the library of Open MPI %u, but mpirun is that of Open MPI %u.", (unsigned)loaded,
        (unsigned)starter);
}

bool obstacles_look_for(const Cluster *cluster, const Plan *plan, GPtrArray *findings)
{
    g_autoptr(GPtrArray) trials = g_ptr_array_new_with_free_func(close_stream);
    for (unsigned i = 0; i < plan->job.host_count; i++) {
        const Member *member = cluster_member(cluster, i);
        g_ptr_array_add(trials, remote_run(member->connection.job_node,
                                           WORDS(member->facts->command[0], "--version"),
                                           member->facts->environment));
    }
    const char *mpirun_version =
        plan->mode.mpi ? cluster_member(cluster, 0)->facts->mpi_version : "";
    unsigned before = findings->len;
    Deadline deadline = deadline_after(cluster->settings->start_timeout);
    for (unsigned i = 0; i < trials->len; i++) {
        g_autofree char *trouble = find_trouble(trials->pdata[i], mpirun_version, deadline);
        if (!trouble)
            continue;
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "bench.program",
                                        cluster_member(cluster, i)->name,
                                        "cannot start the copy of the benchmark");
        finding_explain(finding, "%s", trouble);
        obstacle_advise_building(finding);
    }
    return findings->len > before;
}

const Finding *obstacles_find(const GPtrArray *findings)
{
    for (unsigned i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        if (finding->severity == SEVERITY_ERROR &&
            g_regex_match_simple("^(mpi\\..*|job\\.library|bench\\.program)$", finding->check, 0,
                                 0))
            return finding;
    }
    return NULL;
}
