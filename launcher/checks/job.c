/* Whether each host has the job's files, and the same ones. */
#include "base/match.h"
#include "base/text.h"
#include "launcher/checks/judges.h"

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
static bool lacks_with_folder(const Member *member, const char *path)
{
    return member->facts->missing_folder && !g_path_is_absolute(path);
}

static bool needs_missing_folder(const Member *member)
{
    const Facts *facts = member->facts;
    return (facts->lacks_script && lacks_with_folder(member, facts->script)) ||
           (facts->command[0] && !facts->has_program && strchr(facts->command[0], '/') &&
            lacks_with_folder(member, facts->command[0]));
}

void judge_workdir(const Inquiry *inquiry, const Member *member)
{
    const JobSpec *spec = inquiry->spec;
    const char *wanted = member->facts->missing_folder;
    if (!wanted)
        return;
    if (spec->workdir || needs_missing_folder(member))
        finding_advise(blame(inquiry, SEVERITY_ERROR, member,
                             "has no folder %s%s, or this user may not enter it", wanted,
                             member->connection.image ? "" : member_place(member)),
                       "gpurun copies no files: put the job's folder at that path on " FINDING_HOST
                       ", or name another with --workdir");
    else if ((member->connection.venue != VENUE_CONTAINER || member->connection.image) &&
             !inquiry->lineup->cluster->workload.shipped && spec->command[0])
        finding_advise(blame(inquiry, SEVERITY_WARNING, member,
                             "has no folder %s, so the ranks there start in %s", wanted,
                             member->facts->workdir),
                       "copy or mount the folder there, or name another with --workdir");
}

static void blame_interpreter(const Inquiry *inquiry, const Member *member)
{
    const char *interpreter = member->facts->lacked_interpreter;
    g_autofree char *script = text_quote(member->facts->command[0]),
                    *wanted = text_quote(interpreter);
    if (g_str_has_suffix(interpreter, "\r"))
        finding_advise(
            blame(inquiry, SEVERITY_ERROR, member, "has Windows line ends in %s", script),
            "save it with Unix line ends, as dos2unix does");
    else
        finding_advise(blame(inquiry, SEVERITY_ERROR, member,
                             "has no %s%s, which the #! line of %s names", wanted,
                             member_place(member), script),
                       "install it, or correct that line");
}

void judge_program(const Inquiry *inquiry, const Member *member)
{
    const char *program = member->facts->command[0];
    if (member->facts->lacked_interpreter)
        blame_interpreter(inquiry, member);
    if (!program || member->facts->has_program)
        return;
    bool is_path = strchr(program, '/');
    if (is_path && lacks_with_folder(member, program))
        return;
    const char *slip = slip_in(program);
    g_autofree char *quoted = text_quote(program);
    Finding *finding = blame(inquiry, SEVERITY_ERROR, member, "has no program %s%s%s", quoted,
                             is_path ? "" : " on the job's PATH", member_place(member));
    if (is_path)
        finding_explain(finding, "It is missing or not executable. The ranks start in %s.",
                        member->facts->workdir);
    if (slip)
        finding_advise(finding, "%s", slip);
    else if (g_str_equal(program, "python"))
        finding_advise(finding, "try python3, or activate the job's environment before gpurun");
    else if (member->connection.image && !is_path)
        finding_advise(finding, "use an image that has it, or give its path in the image");
    else if (is_path)
        finding_advise(finding, "put it at that path on " FINDING_HOST ", and `chmod +x` it");
    else
        finding_advise(finding, "install it on " FINDING_HOST ", activate its environment before "
                                "gpurun, or give its path");
}

static bool has_script_somewhere(const Inquiry *inquiry)
{
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        if (((const Member *)inquiry->members->pdata[i])->facts->script_digest)
            return true;
    }
    return false;
}

/* The file of `python -m train` need not be there, so only the other hosts show that it should. */
void judge_script(const Inquiry *inquiry, const Member *member)
{
    const Facts *facts = member->facts;
    if (!facts->script || facts->script_digest || lacks_with_folder(member, facts->script) ||
        !(facts->lacks_script || has_script_somewhere(inquiry)))
        return;
    g_autofree char *quoted = text_quote(facts->script);
    Finding *finding =
        blame(inquiry, facts->lacks_script ? SEVERITY_ERROR : SEVERITY_WARNING, member,
              "has no script %s%s that this user can read", quoted, member_place(member));
    finding_explain(finding, "The ranks start in %s.", member->facts->workdir);
    finding_advise(finding, "check the spelling, copy or mount it at that path on " FINDING_HOST
                            ", or name its folder with --workdir");
}

static char *script_digest_of(const Member *member, const void *context)
{
    (void)context;
    return g_strdup(member->facts->script_digest);
}

static void blame_script(const Inquiry *inquiry, const Member *member, const Member *exemplar,
                         const char *others_have)
{
    const Facts *facts = member->facts;
    g_autofree char *quoted = text_quote(facts->script);
    Finding *finding =
        blame(inquiry, SEVERITY_ERROR, member, "has another %s than %s", quoted, others_have);
    if (facts->script_time != exemplar->facts->script_time)
        finding_explain(finding, "The copy on " FINDING_HOST " is %s than that on %s.",
                        facts->script_time > exemplar->facts->script_time ? "newer" : "older",
                        exemplar->name);
    finding_advise(finding, "copy the right one to every host; if they are meant to differ, "
                            "add --skip-check job.script-differs");
}

static void warn_of_stale_script(const Inquiry *inquiry, const Member *member)
{
    g_autofree char *quoted = text_quote(member->facts->script);
    finding_advise(blame(inquiry, SEVERITY_WARNING, member,
                         "has an older %s than the launching machine has", quoted),
                   "gpurun copies no files: copy it to " FINDING_HOST);
}

/* People edit where they launch, so that copy outweighs the most. */
void judge_script_copies(const Inquiry *inquiry)
{
    const Member *like_ours = NULL;
    for (unsigned i = 0; !like_ours && i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        like_ours = member->facts->has_our_script ? member : NULL;
    }
    for (unsigned i = 0; like_ours && i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        if (member->facts->script_digest && !member->facts->has_our_script)
            blame_script(inquiry, member, like_ours, "the launching machine has");
    }
    g_autoptr(GPtrArray) oddities = inquiry_compare(inquiry, script_digest_of, NULL, TIE_TO_FIRST);
    for (unsigned i = 0; !like_ours && i < oddities->len; i++) {
        const Oddity *odd = oddities->pdata[i];
        blame_script(inquiry, odd->member, odd->exemplar, odd->others_have);
    }
    for (unsigned i = 0; oddities->len == 0 && i < inquiry->members->len; i++) {
        if (((const Member *)inquiry->members->pdata[i])->facts->has_stale_script)
            warn_of_stale_script(inquiry, inquiry->members->pdata[i]);
    }
}

static char *source_digest_of(const Member *member, const void *key)
{
    const Answer *answer = &member->health->answers[LOOK_SOURCES];
    const char *digest = g_tree_lookup(member->health->inside, key);
    return answer->output && answer->status == 0 ? g_strdup(digest ? digest : "") : NULL;
}

/* Adds the file's name to the list of each member whose copy is odd. One that only a few hosts
 * have is not imported by the script that all have. */
static void compare_source(const Inquiry *inquiry, const char *key, GPtrArray **lists)
{
    g_autoptr(GPtrArray) oddities = inquiry_compare(inquiry, source_digest_of, key, TIE_TO_FIRST);
    for (unsigned i = 0; i < oddities->len; i++) {
        const Oddity *odd = oddities->pdata[i];
        const char *path = strchr(key, '=') + 1;
        path += g_str_has_prefix(path, "./") ? 2 : 0;
        bool is_script = odd->exemplar->facts->script &&
                         g_str_has_suffix(key, odd->exemplar->facts->script) &&
                         g_strcmp0(odd->own, odd->member->facts->script_digest) == 0;
        if (*odd->usual && !is_script)
            g_ptr_array_add(lists[odd->member->index],
                            g_strconcat(path, *odd->own ? "" : " (missing)", NULL));
    }
}

void judge_sources(const Inquiry *inquiry)
{
    enum {
        MAX_LISTED = 6
    };
    g_autofree GPtrArray **lists = g_new0(GPtrArray *, inquiry->lineup->members->len);
    for (unsigned i = 0; i < inquiry->members->len; i++)
        lists[((const Member *)inquiry->members->pdata[i])->index] =
            g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) compared = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        g_autoptr(GPtrArray) keys = readings_keys(member->health->inside, "sources=*");
        for (unsigned j = 0; j < keys->len; j++) {
            if (g_hash_table_add(compared, keys->pdata[j]))
                compare_source(inquiry, keys->pdata[j], lists);
        }
    }
    for (unsigned i = 0; i < inquiry->members->len; i++) {
        const Member *member = inquiry->members->pdata[i];
        g_autoptr(GPtrArray) files = lists[member->index];
        g_autofree char *list = list_some(files, MAX_LISTED);
        if (member->health->answers[LOOK_SOURCES].trouble)
            blame_unanswered(inquiry, member, "whether the source files differ", LOOK_SOURCES);
        if (files->len == 0)
            continue;
        Finding *finding = blame(inquiry, SEVERITY_WARNING, member,
                                 "has source files that differ from those of the rest");
        finding_explain(finding, "%s", list);
        finding_advise(finding, "copy the job's folder to " FINDING_HOST " again");
    }
}

void judge_libraries(const Inquiry *inquiry, const Member *member)
{
    const Facts *facts = member->facts;
    const Answer *answer = &member->health->answers[LOOK_LIBRARIES];
    /* A library that is too old does not make the listing fail, though it does the program. */
    g_autofree char *too_old = text_match(answer->errors, "^(.*: version .* not found)");
    const char *said = too_old ? too_old : answer->trouble;
    if (!said)
        return;
    g_autofree char *quoted = text_quote(facts->command[0]);
    Finding *finding = blame(inquiry, SEVERITY_ERROR, member, "cannot load the libraries of %s%s",
                             quoted, member_place(member));
    finding_explain(finding, "%s",
                    g_str_has_prefix(said, "gpurun: ") ? strchr(said, ' ') + 1 : said);
    finding_advise(finding, "%s",
                   too_old ? "build the program on a system as old as that of " FINDING_HOST
                           : "install it on " FINDING_HOST
                             ", or add its folder to LD_LIBRARY_PATH");
}

void judge_required_paths(const Inquiry *inquiry, const Member *member)
{
    const GPtrArray *paths = inquiry->spec->required_paths;
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        double failure = leading_number(readings_text(member->health->inside, "exists=%s", path));
        if (failure == 0 || (lacks_with_folder(member, path) && inquiry->spec->workdir))
            continue;
        Finding *finding = blame(inquiry, SEVERITY_ERROR, member, "cannot read %s%s (%s)", path,
                                 member_place(member), g_strerror((int)MIN(failure, G_MAXUINT8)));
        finding_advise(finding, "%s",
                       member->connection.image ? "have it on " FINDING_HOST
                                                  ", and mount it with --volume"
                                                : "copy or mount it at that path on " FINDING_HOST);
    }
}
