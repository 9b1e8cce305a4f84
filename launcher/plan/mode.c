#include "launcher/plan/mode.h"

#include "launcher/report/printable.h"

#define WITHOUT_MPI "if the job needs no MPI, add --no-mpi"

static const char *place_of(const Member *member)
{
    return member->connection.venue == VENUE_CONTAINER ? " in the container" : "";
}

static const Mpi *find_mpirun(const Member *first, GPtrArray *findings)
{
    const char *path = facts_tool(first->facts, "mpirun");
    if (!path) {
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "mpi.missing", first->name,
                                        "has no mpirun on the job's PATH%s", place_of(first));
        finding_advise(finding, "install the MPI that the job was built with (for Open MPI, "
                                "`apt install openmpi-bin`), or activate its environment first");
        return NULL;
    }
    const Mpi *mpi = mpi_recognise(first->facts->mpi_version);
    if (!mpi) {
        g_autofree char *says = printable_tail(first->facts->mpi_version, 4);
        Finding *finding = findings_add(findings, SEVERITY_ERROR, "mpi.version", first->name,
                                        "has an mpirun that gpurun cannot drive");
        finding_explain(finding, "`%s --version` says:\n%s", path, says);
        finding_advise(finding, "put Open MPI 4 or 5, or MPICH, first on PATH; " WITHOUT_MPI);
    }
    return mpi;
}

static void check_daemon(const Member *member, const Member *first, const Mpi *mpi,
                         GPtrArray *findings)
{
    if (member == first || facts_tool(member->facts, mpi->daemon))
        return;
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "mpi.missing", member->name,
                                    "has no %s on the job's PATH%s", mpi->name, place_of(member));
    finding_explain(finding, "%s has it as %s, which needs %s on every other host.", first->name,
                    facts_tool(first->facts, "mpirun"), mpi->daemon);
    finding_advise(finding, "install the same MPI on " FINDING_HOST "; " WITHOUT_MPI);
}

static Finding *refuse_program(const Member *member, const char *conflict, GPtrArray *findings)
{
    const Program *program = member->facts->program;
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "mpi.program", member->name,
                                    "has %s built for %s, but %s",
                                    program->kind == PROGRAM_HOROVOD ? "a Horovod" : "a program",
                                    mpi_family_name(program->family), conflict);
    finding_explain(finding, "It is %s. Every rank would run alone, as rank 0.", program->path);
    return finding;
}

static void check_family(const Member *member, const Mpi *mpi, GPtrArray *findings)
{
    const Program *program = member->facts->program;
    if (program->kind == PROGRAM_OTHER || program->family == mpi->family)
        return;
    g_autofree char *conflict = g_strdup_printf("the job's mpirun is that of %s", mpi->name);
    Finding *finding = refuse_program(member, conflict, findings);
    if (program->family == MPI_FAMILY_NONE)
        finding_advise(finding, "use --gloo, or build Horovod with HOROVOD_WITH_MPI=1");
    else
        finding_advise(finding, "put the mpirun of %s first on PATH, or build it again with %s",
                       mpi_family_name(program->family), mpi->name);
}

static const Mpi *check_mpi(const GPtrArray *members, GPtrArray *findings)
{
    const Mpi *mpi = find_mpirun(members->pdata[0], findings);
    for (unsigned i = 0; mpi && i < members->len; i++) {
        const Member *member = members->pdata[i];
        if (member->facts) {
            check_daemon(member, members->pdata[0], mpi, findings);
            check_family(member, mpi, findings);
        }
    }
    return mpi;
}

static bool needs_mpi(const Program *program)
{
    return program->family != MPI_FAMILY_NONE && !program->has_gloo;
}

static void check_without_mpi(const GPtrArray *members, const char *option, GPtrArray *findings)
{
    for (unsigned i = 0; i < members->len; i++) {
        const Member *member = members->pdata[i];
        if (!member->facts || !needs_mpi(member->facts->program))
            continue;
        g_autofree char *conflict = g_strdup_printf("%s starts no mpirun", option);
        finding_advise(refuse_program(member, conflict, findings), "leave out %s%s", option,
                       member->facts->program->kind == PROGRAM_HOROVOD
                           ? ", or build Horovod with HOROVOD_WITH_GLOO=1"
                           : "");
    }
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

static void note_gloo(const Finding *obstacle, GPtrArray *findings)
{
    g_autofree char *reason = finding_message(obstacle);
    Finding *finding = findings_add(findings, SEVERITY_NOTE, "mpi.gloo", NULL,
                                    "Horovod will use Gloo, because MPI cannot start this job");
    finding_explain(finding, "%s", reason);
}

Mode mode_choose(const GPtrArray *members, bool is_one_rank, GPtrArray *findings)
{
    const Member *first = members->pdata[0];
    const Settings *settings = first->cluster->settings;
    const Program *program = first->facts->program;
    Controller controller = settings->controller;
    Mode direct = {NULL, controller == CONTROLLER_GLOO || program->has_gloo, !needs_mpi(program)};
    if (controller == CONTROLLER_GLOO || controller == CONTROLLER_NONE) {
        if (!is_one_rank)
            check_without_mpi(members, controller == CONTROLLER_GLOO ? "--gloo" : "--no-mpi",
                              findings);
        return direct;
    }

    g_autoptr(GPtrArray) obstacles = findings_new();
    const Mpi *mpi = check_mpi(members, obstacles);
    if (obstacles->len > 0 && controller == CONTROLLER_AUTO) {
        if (all_have_gloo(members)) {
            if (program->family != MPI_FAMILY_NONE)
                note_gloo(obstacles->pdata[0], findings);
            return direct;
        }
        bool shows_no_need = program->kind == PROGRAM_OTHER && !settings->mpi_args &&
                             !facts_tool(first->facts, "mpirun");
        if (is_one_rank || shows_no_need)
            return direct;
    }
    findings_move(findings, obstacles);
    /* HOROVOD_CONTROLLER can still choose Gloo, which runs each rank alone if it has no store. */
    return (Mode){mpi, false, program->kind == PROGRAM_OTHER || program->has_gloo};
}
