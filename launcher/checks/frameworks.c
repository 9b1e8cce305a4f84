/* What the job's Python says of PyTorch, TensorFlow, Horovod and NCCL. */
#include "base/match.h"
#include "launcher/checks/devices.h"
#include "launcher/checks/judges.h"
#include "launcher/probe/python.h"

#include <string.h>

typedef struct {
    const char *key, *name;
    Severity of_a_difference;
} Package;

/* The frameworks come first. Ranks of differing Horovods or NCCLs cannot talk to each other. */
static const Package packages[] = {
    {"torch", "PyTorch", SEVERITY_WARNING}, {"tensorflow", "TensorFlow", SEVERITY_WARNING},
    {"horovod", "Horovod", SEVERITY_ERROR}, {"nccl", "NCCL", SEVERITY_ERROR},
    {"python", "Python", SEVERITY_WARNING},
};

enum {
    FRAMEWORK_COUNT = 2,
    IMPORT_COUNT = 3,
};

static char *said(const Member *member, const char *prefix, const char *key)
{
    g_autofree char *whole = g_strconcat(prefix, key, NULL);
    return python_said(member->health->answers[LOOK_PYTHON].output, whole);
}

static bool has_said(const Member *member, const char *prefix, const char *key)
{
    g_autofree char *value = said(member, prefix, key);
    return value;
}

static bool loads_somewhere(const Inquiry *inquiry, const Package *package)
{
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        if (has_said(inquiry->members->pdata[i], "", package->key))
            return true;
    }
    return false;
}

/* The module that Python died in; NULL if it did not. */
static char *fatal_module(const Member *member)
{
    const Answer *answer = &member->health->answers[LOOK_PYTHON];
    return answer->status > 0 && !has_said(member, "", "done") ? said(member, "", "loading") : NULL;
}

void judge_imports(const Inquiry *inquiry, const Member *member)
{
    const Answer *answer = &member->health->answers[LOOK_PYTHON];
    g_autofree char *fatal = fatal_module(member);
    if (answer->output && !fatal && !has_said(member, "", "done") &&
        !member->health->answers[LOOK_LIBRARIES].trouble)
        blame_unanswered(inquiry, member, "which frameworks Python has", LOOK_PYTHON);
    for (const Package *package = packages; package < packages + IMPORT_COUNT; package++) {
        g_autofree char *failure = g_strcmp0(fatal, package->key) == 0
                                       ? g_strconcat("Python died: ", answer->trouble, NULL)
                                       : said(member, "fails-", package->key);
        bool is_needed = has_said(member, "needs-", package->key);
        if (!failure || !(is_needed || loads_somewhere(inquiry, package)))
            continue;
        Finding *finding = blame(inquiry, is_needed ? SEVERITY_ERROR : SEVERITY_WARNING, member,
                                 "cannot import %s%s", package->key, member_place(member));
        finding_explain(finding, "%s", failure);
        finding_advise(finding,
                       "install %s for %s on " FINDING_HOST
                       ", or activate its environment before gpurun",
                       package->name, member->facts->python);
    }
}

/* Without a framework to ask, the NCCL that the allreduce found is the job's. */
static char *version_of(const Member *member, const void *context)
{
    const Package *package = context;
    if (g_str_equal(package->key, "nccl") && !member->facts->python)
        return text_match(member->health->answers[LOOK_ALLREDUCE].output, "NCCL ([0-9.]+) from");
    return said(member, "", package->key);
}

void judge_versions(const Inquiry *inquiry)
{
    for (const Package *package = packages; package < packages + G_N_ELEMENTS(packages);
         package++) {
        g_autoptr(GPtrArray) oddities = inquiry_compare(inquiry, version_of, package, TIE_TO_FIRST);
        for (unsigned i = 0; i < oddities->len; i++) {
            const Oddity *odd = oddities->pdata[i];
            finding_advise(blame(inquiry, package->of_a_difference, odd->member,
                                 "has %s %s%s, where %s %s", package->name, odd->own,
                                 member_place(odd->member), odd->others_have, odd->usual),
                           "install %s %s on " FINDING_HOST ", or use one image everywhere",
                           package->name, odd->usual);
        }
    }
}

void judge_horovod_build(const Inquiry *inquiry, const Member *member)
{
    g_autofree char *fatal = fatal_module(member);
    for (const Package *package = packages; package < packages + FRAMEWORK_COUNT; package++) {
        g_autofree char *module = g_strconcat("horovod.", package->key, NULL);
        g_autofree char *failure = g_strcmp0(fatal, module) == 0 ? g_strdup("Python died of it.")
                                                                 : said(member, "fails-", module);
        g_autofree char *built = said(member, "built-", package->key);
        g_autofree char *installed = said(member, "", package->key);
        bool differs =
            built && installed && !g_str_equal(built, "none") && !g_str_equal(built, installed);
        if (!differs && !failure)
            continue;
        Severity severity =
            failure && has_said(member, "needs-", "horovod") ? SEVERITY_ERROR : SEVERITY_WARNING;
        Finding *finding =
            differs ? blame(inquiry, severity, member, "has %s %s, but a Horovod built for %s",
                            package->name, installed, built)
                    : blame(inquiry, severity, member, "has a Horovod that does not load for %s",
                            package->name);
        if (failure)
            finding_explain(finding, "%s", failure);
        finding_advise(finding,
                       "on " FINDING_HOST ": HOROVOD_WITH_%s=1 pip install --no-cache-dir "
                       "--force-reinstall --no-deps horovod",
                       package == packages ? "PYTORCH" : "TENSORFLOW");
    }
}

static double gpus_seen(const Member *member)
{
    g_autofree char *count = said(member, "", "gpus");
    return leading_number(count);
}

void judge_framework_gpus(const Inquiry *inquiry, const Member *member)
{
    g_autoptr(GPtrArray) used = used_gpus(inquiry, member);
    double seen = gpus_seen(member);
    if (seen < 0 || seen >= used->len || has_gpu_error(inquiry, member))
        return;
    g_autofree char *cuda = said(member, "", "cuda");
    bool is_for_cpus = g_strcmp0(cuda, "none") == 0, is_meant = is_for_cpus;
    for (unsigned i = 0; i < inquiry->members->len; i++)
        is_meant = is_meant && gpus_seen(inquiry->members->pdata[i]) <= 0;
    Finding *finding = blame(inquiry, is_meant ? SEVERITY_WARNING : SEVERITY_ERROR, member,
                             "has %u GPU%s for the job, but its framework sees %.0f%s", used->len,
                             PLURAL(used->len), seen, member_place(member));
    if (is_for_cpus)
        finding_explain(finding, "It was built without CUDA.");
    finding_advise(finding, "%s",
                   is_for_cpus ? "install its CUDA build on " FINDING_HOST
                               : "import it on " FINDING_HOST
                                 " and ask for a GPU, to see its error");
}
