#include "launcher/measure/obstacle.h"

#include "base/match.h"
#include "launcher/fleet/remote.h"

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

/* -1 unless the text names an Open MPI. */
static double open_mpi_major(const char *text)
{
    return number_match(text, "Open MPI v?(\\d+)");
}

/* NULL if there is none. This decides which program runs, so it does not count on the checks. */
static char *find_trouble(Stream *trial, const Member *member, const Mpi *mpi, Deadline deadline)
{
    if (!stream_wait_end(trial, deadline) || stream_status(trial) != 0)
        return stream_trouble(trial);
    if (!mpi)
        return NULL;
    MpiFamily family = member->facts->program->family;
    if (family != MPI_FAMILY_NONE && family != mpi->family)
        return g_strdup_printf("It is built for %s, but mpirun is that of %s.",
                               mpi_family_name(family), mpi->name);
    /* Open MPI 4 and 5 have one soname, so the loader may take the system's under conda's mpirun.
     */
    double loaded = open_mpi_major(trial->output->str), starter = open_mpi_major(mpi->name);
    if (loaded < 0 || starter < 0 || loaded == starter)
        return NULL;
    return g_strdup_printf(
        "It loads the library of Open MPI %.0f, but mpirun is that of Open MPI %.0f.", loaded,
        starter);
}

bool obstacles_look_for(const Cluster *cluster, const Plan *plan, GPtrArray *findings)
{
    g_autoptr(GPtrArray) trials = stream_array_new();
    for (unsigned i = 0; i < plan->job.host_count; i++) {
        const Member *member = cluster_member(cluster, i);
        g_ptr_array_add(trials, remote_run(member->connection.job_helper,
                                           WORDS(member->facts->command[0], "--version"),
                                           member->facts->environment));
    }
    unsigned before = findings->len;
    Deadline deadline = deadline_after(cluster->spec->start_timeout);
    for (unsigned i = 0; i < trials->len; i++) {
        const Member *member = cluster_member(cluster, i);
        g_autofree char *trouble = find_trouble(trials->pdata[i], member, plan->mode.mpi, deadline);
        if (!trouble)
            continue;
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "bench.program", member->name,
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
