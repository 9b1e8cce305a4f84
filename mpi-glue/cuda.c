#include "mpi-glue/cuda.h"

#include <glib.h>
#include <string.h>

/* Oldest first. A driver of a branch offers its CUDA, so the branch alone is given. */
static const struct {
    const char *cuda, *driver;
} releases[] = {
    {"9.0", "384"},  {"9.1", "390"},  {"9.2", "396"},  {"10.0", "410"}, {"10.1", "418"},
    {"10.2", "440"}, {"11.0", "450"}, {"11.1", "455"}, {"11.2", "460"}, {"11.3", "465"},
    {"11.4", "470"}, {"11.5", "495"}, {"11.6", "510"}, {"11.7", "515"}, {"11.8", "520"},
    {"12.0", "525"}, {"12.1", "530"}, {"12.2", "535"}, {"12.3", "545"}, {"12.4", "550"},
    {"12.5", "555"}, {"12.6", "560"}, {"12.7", "565"}, {"12.8", "570"}, {"12.9", "575"},
    {"13.0", "580"}, {"13.1", "590"}, {"13.2", "595"}, {"13.3", "610"},
};

static guint64 take_field(const char **version)
{
    guint64 field = g_ascii_strtoull(*version, NULL, 10);
    *version += strcspn(*version, ".");
    *version += **version == '.';
    return field;
}

int cuda_compare_versions(const char *a, const char *b)
{
    while (*a || *b) {
        guint64 left = take_field(&a), right = take_field(&b);
        if (left != right)
            return left < right ? -1 : 1;
    }
    return 0;
}

const char *cuda_first_driver(const char *cuda)
{
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        if (cuda_compare_versions(releases[i].cuda, cuda) == 0)
            return releases[i].driver;
    }
    return NULL;
}

const char *cuda_oldest_driver(const char *cuda)
{
    /* From CUDA 11 on, any driver of the same major version will do. */
    g_autofree char *major = g_strndup(cuda, strcspn(cuda, "."));
    return cuda_first_driver(cuda_compare_versions(cuda, "11") >= 0 ? major : cuda);
}

const char *cuda_offered_by(const char *driver)
{
    size_t i = G_N_ELEMENTS(releases) - 1;
    while (i > 0 && cuda_compare_versions(releases[i].driver, driver) > 0)
        i--;
    return releases[i].cuda;
}

bool cuda_is_after_the_known(const char *driver)
{
    const char *last = releases[G_N_ELEMENTS(releases) - 1].driver;
    return take_field(&driver) > take_field(&last);
}

bool cuda_hides_every_gpu(const char *visible)
{
    return visible && (!*visible || *visible == '-');
}
