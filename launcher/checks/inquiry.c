#include "launcher/checks/inquiry.h"

#include "hostfile/groups.h"
#include "hostfile/hostset.h"

#include <string.h>

void blame_unanswered(const Inquiry *inquiry, const Member *member, const char *what, Look look)
{
    Finding *finding = blame(inquiry, SEVERITY_UNKNOWN, member, "could not tell %s", what);
    if (member->health->answers[look].trouble)
        finding_explain(finding, "%s", member->health->answers[look].trouble);
}

const char *member_variable(const Member *member, const char *name)
{
    return g_environ_getenv(member->facts->environment, name);
}

static void free_oddity(void *data)
{
    Oddity *oddity = data;
    g_free(oddity->own);
    g_free(oddity->usual);
    g_free(oddity->others_have);
    g_free(oddity);
}

static const HostGroup *find_usual(const HostGroups *groups, Tie tie)
{
    const HostGroup *usual = host_groups_majority(groups);
    for (unsigned i = 0; tie == TIE_TO_GREATEST && i < groups->len; i++) {
        const HostGroup *group = groups->pdata[i];
        if (group->hosts->len == usual->hosts->len && strverscmp(group->value, usual->value) > 0)
            usual = group;
    }
    return usual;
}

GPtrArray *inquiry_compare(const Inquiry *inquiry, Trait *trait, const void *context, Tie tie)
{
    const GPtrArray *members = inquiry->members;
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(HostGroups) groups = host_groups_new();
    for (unsigned i = 0; i < members->len; i++) {
        const Member *member = members->pdata[i];
        g_ptr_array_add(values, trait(member, context));
        if (values->pdata[i])
            host_groups_add(groups, values->pdata[i], member->name);
    }
    GPtrArray *oddities = g_ptr_array_new_with_free_func(free_oddity);
    if (groups->len < 2)
        return oddities;
    const HostGroup *usual = find_usual(groups, tie);
    g_autofree char *others = hostset_fold(usual->hosts);
    unsigned exemplar = 0;
    while (g_strcmp0(values->pdata[exemplar], usual->value) != 0)
        exemplar++;
    for (unsigned i = 0; i < members->len; i++) {
        if (!values->pdata[i] || g_str_equal(values->pdata[i], usual->value))
            continue;
        Oddity *oddity = g_new(Oddity, 1);
        *oddity = (Oddity){members->pdata[i], g_strdup(values->pdata[i]), g_strdup(usual->value),
                           g_strconcat(others, usual->hosts->len > 1 ? " have" : " has", NULL),
                           members->pdata[exemplar]};
        g_ptr_array_add(oddities, oddity);
    }
    return oddities;
}

bool oddity_is_lower(const Oddity *oddity)
{
    return g_ascii_strtod(oddity->own, NULL) < g_ascii_strtod(oddity->usual, NULL);
}

char *list_some(const GPtrArray *items, unsigned most)
{
    GString *list = g_string_new(NULL);
    for (unsigned i = 0; i < items->len && i < most; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (char *)items->pdata[i]);
    if (items->len > most)
        g_string_append_printf(list, " and %u more", items->len - most);
    return g_string_free(list, FALSE);
}

char *format_bytes(double bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB"};
    unsigned unit = 0;
    bytes /= 1024;
    while (bytes >= 1024 && unit + 1 < G_N_ELEMENTS(units)) {
        bytes /= 1024;
        unit++;
    }
    return g_strdup_printf("%.*f %s", unit == 2, bytes, units[unit]);
}
