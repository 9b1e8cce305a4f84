/* Arrays of findings. */
#include "launcher/view/finding.h"

GPtrArray *findings_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
}

Finding *findings_take(GPtrArray *findings, Finding *finding)
{
    g_ptr_array_add(findings, finding);
    return finding;
}

void findings_move(GPtrArray *findings, GPtrArray *from)
{
    gsize count;
    g_autofree void **moved = g_ptr_array_steal(from, &count);
    for (gsize i = 0; i < count; i++)
        g_ptr_array_add(findings, moved[i]);
}

static guint hash_text(const void *finding)
{
    return g_str_hash(((const Finding *)finding)->predicate);
}

static gboolean say_the_same(const void *first, const void *second)
{
    const Finding *a = first, *b = second;
    return a->severity == b->severity && g_str_equal(a->check, b->check) &&
           g_str_equal(a->predicate, b->predicate) && g_strcmp0(a->detail, b->detail) == 0 &&
           g_strcmp0(a->fix, b->fix) == 0;
}

static int by_severity(const void *a, const void *b)
{
    return (int)(*(Finding *const *)a)->severity - (int)(*(Finding *const *)b)->severity;
}

void findings_merge(GPtrArray *findings)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(hash_text, say_the_same);
    for (unsigned i = 0; i < findings->len;) {
        Finding *finding = findings->pdata[i], *first = g_hash_table_lookup(firsts, finding);
        if (!first) {
            g_hash_table_add(firsts, finding);
            i++;
            continue;
        }
        for (unsigned j = 0; j < finding->hosts->len; j++)
            finding_add_host(first, finding->hosts->pdata[j]);
        g_ptr_array_remove_index(findings, i);
    }
    g_ptr_array_sort(findings, by_severity);
}

bool findings_have_error(const GPtrArray *findings)
{
    for (unsigned i = 0; i < findings->len; i++) {
        if (((const Finding *)findings->pdata[i])->severity == SEVERITY_ERROR)
            return true;
    }
    return false;
}
