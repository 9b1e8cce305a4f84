#include "launcher/plan/command.h"

#include "hostfile/text.h"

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

static void report_program(const Member *member, const char *place, GPtrArray *findings)
{
    const char *program = member->facts->command[0], *slip = slip_in(program);
    g_autofree char *quoted = text_quote(program);
    bool is_path = strchr(program, '/');
    Finding *finding =
        findings_add(findings, SEVERITY_ERROR, "job.program", member->name, "has no program %s%s%s",
                     quoted, is_path ? "" : " on the job's PATH", place);
    if (is_path)
        finding_explain(finding, "It is missing or not executable. The ranks start in %s.",
                        member->facts->workdir);
    if (slip)
        finding_advise(finding, "%s", slip);
    else if (is_path)
        finding_advise(finding, "put it at that path on " FINDING_HOST ", and `chmod +x` it");
    else
        finding_advise(finding, "install it on " FINDING_HOST ", activate its environment before "
                                "gpurun, or give its path");
}

static void report_script(const Member *member, const char *place, GPtrArray *findings)
{
    g_autofree char *quoted = text_quote(program_script(member->facts->command));
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "job.script", member->name,
                                    "has no script %s%s that this user can read", quoted, place);
    finding_explain(finding, "The ranks start in %s.", member->facts->workdir);
    finding_advise(finding, "copy or mount it at that path on " FINDING_HOST
                            ", or name its folder with --workdir");
}

void command_judge(const Member *member, GPtrArray *findings)
{
    const Facts *facts = member->facts;
    if (!facts || !facts->command[0])
        return;
    const char *place = member->connection.venue == VENUE_CONTAINER ? " in the container" : "";
    if (!facts->has_program)
        report_program(member, place, findings);
    if (facts->lacks_script)
        report_script(member, place, findings);
}
