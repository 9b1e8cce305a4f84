#include "launcher/plan/mode.h"

#include "base/printable.h"

static const Mpi *find_mpirun(const Member *first, GPtrArray *findings)
{
    const char *path = facts_tool(first->facts, "mpirun");
    if (!path) {
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "mpi.missing", first->name,
                                        "has no mpirun on the job's PATH%s", member_place(first));
        finding_advise(finding, "install the MPI that the job was built with (for Open MPI, "
                                "`apt install openmpi-bin`), or activate its environment first");
        finding->is_about_dependency = true;
        return NULL;
    }
    const Mpi *mpi = mpi_recognise(first->facts->mpi_version);
    if (!mpi) {
        g_autofree char *says = printable_tail(first->facts->mpi_version, 4);
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "mpi.version", first->name,
                                        "has an mpirun that gpurun cannot drive");
        finding_explain(finding, "`%s --version` says:\n%s", path, says);
        finding_advise(finding, "put Open MPI 4 or 5, or MPICH, first on PATH; " MODE_WITHOUT_MPI);
        finding->is_about_dependency = true;
    }
    return mpi;
}

bool mode_lacks_daemon(const Member *member, const Mpi *mpi)
{
    return member->index > 0 && !facts_tool(member->facts, mpi->daemon);
}

bool mode_misfits_program(const Member *member, const Mpi *mpi)
{
    const Program *program = member->facts->program;
    if (!mpi)
        return program->family != MPI_FAMILY_NONE && !program->has_gloo;
    return program->kind != PROGRAM_OTHER && program->family != mpi->family;
}

/* NULL if this MPI can start the job. */
static char *find_obstacle(const GPtrArray *members, const Mpi *mpi)
{
    for (unsigned i = 0; i < members->len; i++) {
        const Member *member = members->pdata[i];
        if (member->facts && mode_lacks_daemon(member, mpi))
            return g_strdup_printf("%s has no %s on the job's PATH%s", member->name, mpi->name,
                                   member_place(member));
        if (member->facts && mode_misfits_program(member, mpi))
            return g_strdup_printf("%s has it built for %s, but the job's mpirun is that of %s",
                                   member->name, mpi_family_name(member->facts->program->family),
                                   mpi->name);
    }
    return NULL;
}

static bool all_have_gloo(const GPtrArray *members)
{
    for (unsigned i = 0; i < members->len; i++) {
        const Member *member = members->pdata[i];
        if (member->facts && !member->facts->program->has_gloo)
            return false;
    }
    return true;
}

static void note_gloo(const char *obstacle, GPtrArray *findings)
{
    Finding *finding = findings_add(findings, SEVERITY_NOTE, "mpi.gloo", NULL,
                                    "Horovod will use Gloo, because MPI cannot start this job");
    finding_explain(finding, "%s", obstacle);
}

Mode mode_choose(const GPtrArray *members, bool is_one_rank, GPtrArray *findings)
{
    const Member *first = members->pdata[0];
    const JobSpec *spec = first->cluster->spec;
    const Program *program = first->facts->program;
    Controller controller = first->cluster->workload.controller;
    Mode direct = {NULL, controller == CONTROLLER_GLOO || program->has_gloo,
                   !mode_misfits_program(first, NULL)};
    if (controller == CONTROLLER_GLOO || controller == CONTROLLER_NONE)
        return direct;

    g_autoptr(GPtrArray) errors = findings_new();
    const Mpi *mpi = find_mpirun(first, errors);
    g_autofree char *obstacle =
        mpi ? find_obstacle(members, mpi) : finding_message(errors->pdata[0]);
    if (obstacle && controller == CONTROLLER_AUTO) {
        if (all_have_gloo(members)) {
            if (program->family != MPI_FAMILY_NONE)
                note_gloo(obstacle, findings);
            return direct;
        }
        bool shows_no_need = program->kind == PROGRAM_OTHER && !spec->mpi_args &&
                             !facts_tool(first->facts, "mpirun");
        if (is_one_rank || shows_no_need)
            return direct;
    }
    findings_move(findings, errors);
    /* HOROVOD_CONTROLLER can still choose Gloo, which runs each rank alone if it has no store. */
    return (Mode){mpi, false, program->kind == PROGRAM_OTHER || program->has_gloo};
}
