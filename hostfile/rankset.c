#include "hostfile/rankset.h"

#include "base/text.h"
#include "hostfile/host.h"

static bool search(const char *text, unsigned rank, bool *found, GError **error)
{
    g_auto(GStrv) spans = g_strsplit(text, ",", -1);
    for (char **span = spans; *span; span++) {
        g_auto(GStrv) ends = g_strsplit(*span, "-", 2);
        unsigned first = 0, last = 0;
        if (!ends[0] ||
            !text_to_number(g_strstrip(ends[0]), 0, HOST_MAX_TOTAL_SLOTS, &first, NULL) ||
            !text_to_number(g_strstrip(ends[ends[1] != NULL]), first, HOST_MAX_TOTAL_SLOTS, &last,
                            NULL))
            return input_error_about(error, text, "is not a list of ranks, such as 0,4-7");
        *found = *found || (first <= rank && rank <= last);
    }
    return true;
}

bool rankset_check(const char *text, GError **error)
{
    bool found = false;
    return search(text, 0, &found, error);
}

bool rankset_contains(const char *text, unsigned rank)
{
    bool found = false;
    return search(text, rank, &found, NULL) && found;
}
