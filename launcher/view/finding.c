#include "launcher/view/finding.h"

#include "base/printable.h"
#include "hostfile/hostset.h"

#include <string.h>

G_GNUC_PRINTF(2, 0) static void set_text(char **field, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_free(*field);
    *field = g_strchomp(printable(text, FINDING_HOST));
}

Finding *finding_new(Severity severity, const char *check, const char *host, const char *predicate,
                     ...)
{
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){severity, check, g_ptr_array_new_with_free_func(g_free)};
    if (host)
        finding_add_host(finding, host);
    va_list arguments;
    va_start(arguments, predicate);
    set_text(&finding->predicate, predicate, arguments);
    va_end(arguments);
    return finding;
}

void finding_explain(Finding *finding, const char *detail, ...)
{
    va_list arguments;
    va_start(arguments, detail);
    set_text(&finding->detail, detail, arguments);
    va_end(arguments);
}

void finding_explain_more(Finding *finding, const char *detail, ...)
{
    g_autofree char *more = NULL;
    va_list arguments;
    va_start(arguments, detail);
    set_text(&more, detail, arguments);
    va_end(arguments);
    finding_explain(finding, "%s%s%s", finding->detail ? finding->detail : "",
                    finding->detail ? "\n" : "", more);
}

void finding_advise(Finding *finding, const char *fix, ...)
{
    va_list arguments;
    va_start(arguments, fix);
    set_text(&finding->fix, fix, arguments);
    va_end(arguments);
}

bool finding_blames(const Finding *finding, const char *host)
{
    return g_ptr_array_find_with_equal_func(finding->hosts, host, g_str_equal, NULL);
}

void finding_add_host(Finding *finding, const char *host)
{
    if (!finding_blames(finding, host))
        g_ptr_array_add(finding->hosts, g_strdup(host));
}

void finding_free(Finding *finding)
{
    if (!finding)
        return;
    g_ptr_array_unref(finding->hosts);
    g_free(finding->predicate);
    g_free(finding->detail);
    g_free(finding->fix);
    g_free(finding->quote);
    g_free(finding);
}

static void append_naming_host(GString *out, const char *text, const Finding *finding)
{
    for (const char *c = text; *c; c++) {
        if (*c != FINDING_HOST[0])
            g_string_append_c(out, *c);
        else if (finding->hosts->len > 0)
            g_string_append(out, finding->hosts->pdata[0]);
    }
}

static const char *append_plural_verb(GString *out, const char *predicate)
{
    static const char *const verbs[][2] = {
        {"has ", "have "}, {"is ", "are "}, {"was ", "were "}, {"does ", "do "}};
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_str_has_prefix(predicate, verbs[i][0])) {
            g_string_append(out, verbs[i][1]);
            return predicate + strlen(verbs[i][0]);
        }
    }
    return predicate;
}

char *finding_headline(const Finding *finding)
{
    GString *message = g_string_new(NULL);
    const char *rest = finding->predicate;
    if (finding->hosts->len > 0 && !finding->is_sentence) {
        g_autofree char *hosts = hostset_fold(finding->hosts);
        g_string_append_printf(message, "%s ", hosts);
    }
    if (finding->hosts->len > 1)
        rest = append_plural_verb(message, rest);
    append_naming_host(message, rest, finding);
    return g_string_free(message, FALSE);
}

char *finding_message(const Finding *finding)
{
    g_autofree char *headline = finding_headline(finding);
    GString *message = g_string_new(headline);
    if (finding->detail && *finding->detail) {
        g_string_append_c(message, '\n');
        append_naming_host(message, finding->detail, finding);
    }
    return g_string_free(message, FALSE);
}

char *finding_fix(const Finding *finding)
{
    GString *fix = g_string_new(NULL);
    if (finding->fix) {
        append_naming_host(fix, finding->fix, finding);
        if (finding->hosts->len > 1 && strstr(finding->fix, FINDING_HOST))
            g_string_append(fix, "\nand the same for the other hosts");
    }
    return g_string_free(fix, FALSE);
}

const char *severity_name(Severity severity)
{
    static const char *const names[] = {
        [SEVERITY_ERROR] = "error",
        [SEVERITY_WARNING] = "warning",
        [SEVERITY_UNKNOWN] = "unknown",
        [SEVERITY_NOTE] = "note",
    };
    return names[severity];
}
