/* Whether the MPI that starts the ranks is on every host, and suits the program. */
#include "base/argv.h"
#include "base/match.h"
#include "launcher/checks/judges.h"
#include "mpi-glue/allreduce/program.h"

#include <string.h>

static const Member *first_of(const Member *member)
{
    return cluster_member(member->cluster, 0);
}

/* "Open MPI 4.1.4"; NULL if it has no mpirun. */
static char *version_of(const Member *member, const void *context)
{
    (void)context;
    const Answer *answer = &member->health->answers[LOOK_MPI_VERSION];
    const char *said = answer->output ? answer->output : first_of(member)->facts->mpi_version;
    if (!facts_tool(member->facts, "mpirun") || !said)
        return NULL;
    const Mpi *mpi = mpi_recognise(said);
    g_autofree char *number = text_match(said, "(\\d{1,4}(?:\\.\\d{1,4}){1,2})");
    return g_strdup_printf("%s %s", mpi ? mpi_family_name(mpi->family) : "another MPI",
                           number ? number : "of no known version");
}

void judge_mpi_daemon(const Inquiry *inquiry, const Member *member)
{
    const Mpi *mpi = inquiry->lineup->mode.mpi;
    if (!mpi || !mode_lacks_daemon(member, mpi))
        return;
    const Member *first = first_of(member);
    g_autofree char *own = version_of(member, NULL);
    g_autofree char *wanted = first->health ? version_of(first, NULL) : NULL;
    if (own && g_strcmp0(own, wanted) != 0)
        return; /* which mpi.version tells better */
    Finding *finding = blame(inquiry, SEVERITY_ERROR, member, "has no %s on the job's PATH%s",
                             mpi->name, member_place(member));
    finding_explain(finding, "%s has it as %s, which needs %s on every other host.", first->name,
                    facts_tool(first->facts, "mpirun"), mpi->daemon);
    finding_advise(finding, "install the same MPI on " FINDING_HOST "; " MODE_WITHOUT_MPI);
}

static bool is_same_series(const char *a, const char *b)
{
    g_autofree char *series = text_match(a, "^(.*?\\d+\\.\\d+\\.)");
    return series && g_str_has_prefix(b, series);
}

void judge_mpi_versions(const Inquiry *inquiry)
{
    if (!inquiry->lineup->mode.mpi)
        return;
    g_autoptr(GPtrArray) oddities = inquiry_compare(inquiry, version_of, NULL, TIE_TO_FIRST);
    for (unsigned i = 0; i < oddities->len; i++) {
        const Oddity *odd = oddities->pdata[i];
        Finding *finding =
            blame(inquiry, is_same_series(odd->own, odd->usual) ? SEVERITY_WARNING : SEVERITY_ERROR,
                  odd->member, "has %s%s, where %s %s", odd->own, member_place(odd->member),
                  odd->others_have, odd->usual);
        finding_explain(finding, "It is %s. An MPI works only with its own version.",
                        facts_tool(odd->member->facts, "mpirun"));
        finding_advise(finding, "install %s on " FINDING_HOST ", or put it first on PATH there",
                       odd->usual);
    }
}

static const char *hostname_of(const Member *member)
{
    return readings_text(member->health->inside, "read=/proc/sys/kernel/hostname");
}

/* The other hosts go by invented names. Which releases of 4.1 refuse such a name is not known. */
static void judge_first_hostname(const Inquiry *inquiry, const Member *first, const char *name)
{
    g_autofree char *version = version_of(first, NULL);
    if (!strchr(name, '_') || !version || !g_str_has_prefix(version, "Open MPI 4.1.") ||
        any_word_matches(inquiry->spec->mpi_args, "regx") ||
        member_variable(first, "OMPI_MCA_regx"))
        return;
    finding_advise(blame(inquiry, SEVERITY_WARNING, first,
                         "has the hostname %s, whose _ can keep %s from starting", name, version),
                   "list another host first, or add --mpi-args '--mca regx naive'");
}

static void judge_namesakes(const Inquiry *inquiry, const Member *member, const char *own)
{
    const Mpi *mpi = inquiry->lineup->mode.mpi;
    for (unsigned i = 0; inquiry->members->pdata[i] != member; i++) {
        const Member *earlier = inquiry->members->pdata[i];
        if (g_strcmp0(hostname_of(earlier), own) != 0)
            continue;
        Finding *finding = blame(inquiry, SEVERITY_ERROR, member, "has the same hostname as %s: %s",
                                 earlier->name, own);
        finding_explain(finding, "%s would take them for one host, and hang.", mpi->name);
        finding_advise(finding, "give " FINDING_HOST " its own, with %s; " MODE_WITHOUT_MPI,
                       member->connection.venue == VENUE_CONTAINER
                           ? "its container's --hostname or hostnamectl"
                           : "`sudo hostnamectl set-hostname NAME`");
        return;
    }
}

void judge_mpi_hostname(const Inquiry *inquiry, const Member *member)
{
    const Mpi *mpi = inquiry->lineup->mode.mpi;
    const char *own = hostname_of(member);
    if (mpi && own && member->index == 0)
        judge_first_hostname(inquiry, member, own);
    else if (mpi && own && mpi->confuses_namesakes)
        judge_namesakes(inquiry, member, own);
}

static Finding *refuse_program(const Inquiry *inquiry, const Member *member, const char *conflict)
{
    const Program *program = member->facts->program;
    Finding *finding = blame(inquiry, SEVERITY_ERROR, member, "has %s built for %s, but %s",
                             program->kind == PROGRAM_HOROVOD ? "a Horovod" : "a program",
                             mpi_family_name(program->family), conflict);
    finding_explain(finding, "It is %s. Every rank would run alone, as rank 0.", program->path);
    return finding;
}

void judge_mpi_program(const Inquiry *inquiry, const Member *member)
{
    const Mpi *mpi = inquiry->lineup->mode.mpi;
    const Program *program = member->facts->program;
    Controller controller = inquiry->lineup->cluster->workload.controller;
    if (!mode_misfits_program(member, mpi))
        return;
    if (mpi) {
        g_autofree char *conflict = g_strdup_printf("the job's mpirun is that of %s", mpi->name);
        Finding *finding = refuse_program(inquiry, member, conflict);
        if (member->cluster->workload.shipped)
            finding_advise(finding, HOW_TO_BUILD);
        else if (program->family == MPI_FAMILY_NONE)
            finding_advise(finding, "use --gloo, or build Horovod with HOROVOD_WITH_MPI=1");
        else
            finding_advise(finding, "put the mpirun of %s first on PATH, or build it again with %s",
                           mpi_family_name(program->family), mpi->name);
    } else if ((controller == CONTROLLER_GLOO || controller == CONTROLLER_NONE) &&
               inquiry->lineup->rank_count != 1) {
        const char *option = controller == CONTROLLER_GLOO ? "--gloo" : "--no-mpi";
        g_autofree char *conflict = g_strdup_printf("%s starts no mpirun", option);
        finding_advise(
            refuse_program(inquiry, member, conflict), "leave out %s%s", option,
            program->kind == PROGRAM_HOROVOD ? ", or build Horovod with HOROVOD_WITH_GLOO=1" : "");
    }
}

void judge_mpi_options(const Inquiry *inquiry)
{
    const JobSpec *spec = inquiry->spec;
    if (!inquiry->lineup->mode.mpi && (spec->mpi_args || spec->binding_args) &&
        !findings_have_error(inquiry->findings))
        findings_add(inquiry->findings, SEVERITY_WARNING, inquiry->id, NULL,
                     "--mpi-args and --binding-args do nothing, because this job has no mpirun");
}
