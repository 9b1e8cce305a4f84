/* Whether each host has the job's files, and the same ones. */
#include "base/match.h"
#include "base/text.h"
#include "launcher/checks/functions.h"

#include <string.h>

/* NULL if the word looks like a program's name. */
static const char *slip_in(const char *word)
{
    if (g_regex_match_simple("^\\w+=", word, G_REGEX_RAW, 0))
        return "no shell reads the command, so set variables with -x NAME=VALUE";
    if (g_regex_match_simple("^[^/ ]+ ", word, G_REGEX_RAW, 0))
        return "no shell reads the command, so leave out the quotes around it, or use sh -c";
    return g_str_has_suffix(word, ".py") ? "put python before the script's name" : NULL;
}

/* Then the folder is the one cause, and what was to be in it is not worth a word. */
static bool lacks_with_folder(const HostInfo *host, const char *path)
{
    return host->facts->missing_folder && !g_path_is_absolute(path);
}

static bool needs_missing_folder(const HostInfo *host)
{
    const Facts *facts = host->facts;
    return (facts->lacks_script && lacks_with_folder(host, facts->script)) ||
           (facts->command[0] && !facts->has_program && strchr(facts->command[0], '/') &&
            lacks_with_folder(host, facts->command[0]));
}

void check_workdir(const CheckContext *context, const HostInfo *host)
{
    const JobSpec *spec = context->spec;
    const char *wanted = host->facts->missing_folder;
    if (host->facts->moved_from && spec->command[0] && !context->allocation->workload.shipped)
        report(context, SEVERITY_NOTE, host, "uses %s in place of %s", host->facts->workdir,
               host->facts->moved_from);
    if (!wanted)
        return;
    if (spec->workdir || needs_missing_folder(host))
        finding_advise(report(context, SEVERITY_ERROR, host,
                              "has no folder %s%s, or this user may not enter it", wanted,
                              host->given->image ? "" : host_info_place(host)),
                       "gpurun copies no files: put the job's folder at that path on " FINDING_HOST
                       ", or name another with --workdir");
    else if ((host->facts->venue != VENUE_CONTAINER || host->given->image) &&
             !context->allocation->workload.shipped && spec->command[0])
        finding_advise(report(context, SEVERITY_WARNING, host,
                              "has no folder %s, so the ranks there start in %s", wanted,
                              host->facts->workdir),
                       "copy or mount the folder there, or name another with --workdir");
}

static void report_interpreter(const CheckContext *context, const HostInfo *host)
{
    const char *interpreter = host->facts->lacked_interpreter;
    g_autofree char *script = text_quote(host->facts->command[0]),
                    *wanted = text_quote(interpreter);
    if (g_str_has_suffix(interpreter, "\r"))
        finding_advise(report(context, SEVERITY_ERROR, host, "has Windows line ends in %s", script),
                       "save it with Unix line ends, as dos2unix does");
    else
        finding_advise(report(context, SEVERITY_ERROR, host,
                              "has no %s%s, which the #! line of %s names", wanted,
                              host_info_place(host), script),
                       "install it, or correct that line");
}

void check_program(const CheckContext *context, const HostInfo *host)
{
    const char *program = host->facts->command[0];
    if (host->facts->lacked_interpreter)
        report_interpreter(context, host);
    if (!program || host->facts->has_program)
        return;
    bool is_path = strchr(program, '/');
    if (is_path && lacks_with_folder(host, program))
        return;
    const char *slip = slip_in(program);
    g_autofree char *quoted = text_quote(program);
    Finding *finding = report(context, SEVERITY_ERROR, host, "has no program %s%s%s", quoted,
                              is_path ? "" : " on the job's PATH", host_info_place(host));
    if (is_path)
        finding_explain(finding, "It is missing or not executable. The ranks start in %s.",
                        host->facts->workdir);
    if (slip)
        finding_advise(finding, "%s", slip);
    else if (g_str_equal(program, "python"))
        finding_advise(finding, "try python3, or activate the job's environment before gpurun");
    else if (host->given->image && !is_path)
        finding_advise(finding, "use an image that has it, or give its path in the image");
    else if (is_path)
        finding_advise(finding, "put it at that path on " FINDING_HOST ", and `chmod +x` it");
    else
        finding_advise(finding, "install it on " FINDING_HOST ", activate its environment before "
                                "gpurun, or give its path");
}

static bool has_script_somewhere(const CheckContext *context)
{
    for (unsigned i = 0; i < context->hosts->len; i++) {
        if (((const HostInfo *)context->hosts->pdata[i])->facts->script_digest)
            return true;
    }
    return false;
}

/* The file of `python -m train` need not be there, so only the other hosts show that it should. */
void check_script(const CheckContext *context, const HostInfo *host)
{
    const Facts *facts = host->facts;
    if (!facts->script || facts->script_digest || lacks_with_folder(host, facts->script) ||
        !(facts->lacks_script || has_script_somewhere(context)))
        return;
    g_autofree char *quoted = text_quote(facts->script);
    Finding *finding =
        report(context, facts->lacks_script ? SEVERITY_ERROR : SEVERITY_WARNING, host,
               "has no script %s%s that this user can read", quoted, host_info_place(host));
    finding_explain(finding, "The ranks start in %s.", host->facts->workdir);
    finding_advise(finding, "check the spelling, copy or mount it at that path on " FINDING_HOST
                            ", or name its folder with --workdir");
}

static char *script_digest_of(const HostInfo *host, const void *data G_GNUC_UNUSED)
{
    return g_strdup(host->facts->script_digest);
}

static void report_script(const CheckContext *context, const HostInfo *host,
                          const HostInfo *typical, const char *others_have)
{
    const Facts *facts = host->facts;
    g_autofree char *quoted = text_quote(facts->script);
    Finding *finding =
        report(context, SEVERITY_ERROR, host, "has another %s than %s", quoted, others_have);
    if (facts->script_time != typical->facts->script_time)
        finding_explain(finding, "The copy on " FINDING_HOST " is %s than that on %s.",
                        facts->script_time > typical->facts->script_time ? "newer" : "older",
                        typical->name);
    finding_advise(finding, "copy the right one to every host; if they are meant to differ, "
                            "add --skip-check job.script-differs");
}

static void warn_of_stale_script(const CheckContext *context, const HostInfo *host)
{
    g_autofree char *quoted = text_quote(host->facts->script);
    finding_advise(report(context, SEVERITY_WARNING, host,
                          "has an older %s than the launching machine has", quoted),
                   "gpurun copies no files: copy it to " FINDING_HOST);
}

/* People edit where they launch, so that copy outweighs the most. */
void check_script_copies(const CheckContext *context)
{
    const HostInfo *like_ours = NULL;
    for (unsigned i = 0; !like_ours && i < context->hosts->len; i++) {
        const HostInfo *host = context->hosts->pdata[i];
        like_ours = host->facts->has_our_script ? host : NULL;
    }
    for (unsigned i = 0; like_ours && i < context->hosts->len; i++) {
        const HostInfo *host = context->hosts->pdata[i];
        if (host->facts->script_digest && !host->facts->has_our_script)
            report_script(context, host, like_ours, "the launching machine has");
    }
    g_autoptr(GPtrArray) outliers = find_outliers(context, script_digest_of, NULL, TIE_TO_FIRST);
    for (unsigned i = 0; !like_ours && i < outliers->len; i++) {
        const Outlier *outlier = outliers->pdata[i];
        report_script(context, outlier->host, outlier->typical, outlier->others_have);
    }
    for (unsigned i = 0; outliers->len == 0 && i < context->hosts->len; i++) {
        if (((const HostInfo *)context->hosts->pdata[i])->facts->has_stale_script)
            warn_of_stale_script(context, context->hosts->pdata[i]);
    }
}

static char *source_digest_of(const HostInfo *host, const void *key)
{
    const Answer *answer = &host->health->answers[PROBE_SOURCES];
    const char *digest = g_tree_lookup(host->health->inside, key);
    return answer->output && answer->status == 0 ? g_strdup(digest ? digest : "") : NULL;
}

/* Adds the file's name to the list of each host whose copy differs. One that only a few hosts
 * have is not imported by the script that all have. */
static void compare_source(const CheckContext *context, const char *key, GHashTable *lists)
{
    g_autoptr(GPtrArray) outliers = find_outliers(context, source_digest_of, key, TIE_TO_FIRST);
    for (unsigned i = 0; i < outliers->len; i++) {
        const Outlier *outlier = outliers->pdata[i];
        const char *path = strchr(key, '=') + 1;
        path += g_str_has_prefix(path, "./") ? 2 : 0;
        bool is_script = outlier->typical->facts->script &&
                         g_str_has_suffix(key, outlier->typical->facts->script) &&
                         g_strcmp0(outlier->own, outlier->host->facts->script_digest) == 0;
        if (*outlier->usual && !is_script)
            g_ptr_array_add(g_hash_table_lookup(lists, outlier->host),
                            g_strconcat(path, *outlier->own ? "" : " (missing)", NULL));
    }
}

void check_sources(const CheckContext *context)
{
    enum {
        MAX_LISTED = 6
    };
    g_autoptr(GHashTable) lists = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < context->hosts->len; i++)
        g_hash_table_insert(lists, context->hosts->pdata[i],
                            g_ptr_array_new_with_free_func(g_free));
    g_autoptr(GHashTable) compared = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < context->hosts->len; i++) {
        const HostInfo *host = context->hosts->pdata[i];
        g_autoptr(GPtrArray) keys = readings_keys(host->health->inside, "sources=*");
        for (unsigned j = 0; j < keys->len; j++) {
            if (g_hash_table_add(compared, keys->pdata[j]))
                compare_source(context, keys->pdata[j], lists);
        }
    }
    for (unsigned i = 0; i < context->hosts->len; i++) {
        const HostInfo *host = context->hosts->pdata[i];
        g_autoptr(GPtrArray) files = g_hash_table_lookup(lists, host);
        g_autofree char *list = list_some(files, MAX_LISTED);
        if (host->health->answers[PROBE_SOURCES].trouble)
            report_unanswered(context, host, "whether the source files differ", PROBE_SOURCES);
        if (files->len == 0)
            continue;
        Finding *finding = report(context, SEVERITY_WARNING, host,
                                  "has source files that differ from those of the rest");
        finding_explain(finding, "%s", list);
        finding_advise(finding, "copy the job's folder to " FINDING_HOST " again");
    }
}

void check_libraries(const CheckContext *context, const HostInfo *host)
{
    const Facts *facts = host->facts;
    const Answer *answer = &host->health->answers[PROBE_LIBRARIES];
    /* A library that is too old does not make the listing fail, though it does the program. */
    g_autofree char *too_old = text_match(answer->errors, "^(.*: version .* not found)");
    const char *said = too_old ? too_old : answer->trouble;
    if (!said)
        return;
    g_autofree char *quoted = text_quote(facts->command[0]);
    Finding *finding = report(context, SEVERITY_ERROR, host, "cannot load the libraries of %s%s",
                              quoted, host_info_place(host));
    finding_explain(finding, "%s",
                    g_str_has_prefix(said, "gpurun: ") ? strchr(said, ' ') + 1 : said);
    finding_advise(finding, "%s",
                   too_old ? "build the program on a system as old as that of " FINDING_HOST
                           : "install it on " FINDING_HOST
                             ", or add its folder to LD_LIBRARY_PATH");
}

void check_required_paths(const CheckContext *context, const HostInfo *host)
{
    const GPtrArray *paths = context->spec->required_paths;
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        double failure = leading_number(readings_text(host->health->inside, "exists=%s", path));
        if (failure == 0 || (lacks_with_folder(host, path) && context->spec->workdir))
            continue;
        Finding *finding = report(context, SEVERITY_ERROR, host, "cannot read %s%s (%s)", path,
                                  host_info_place(host), g_strerror((int)MIN(failure, G_MAXUINT8)));
        finding_advise(finding, "%s",
                       host->given->image ? "have it on " FINDING_HOST
                                            ", and mount it with --volume"
                                          : "copy or mount it at that path on " FINDING_HOST);
    }
}
