#include "launcher/transport/container/kept.h"

#include "base/argv.h"
#include "launcher/fleet/remote.h"
#include "launcher/transport/container/engine.h"
#include "launcher/transport/container/recipe.h"

#include <string.h>

enum {
    MAX_CONTAINERS = 4096,
};

static Stream *run(const Connection *connection, char **argv, const char *stage,
                   GPtrArray *findings)
{
    Stream *stream = connection_run(connection, argv);
    connection_wait(connection, stream, stage, deadline_after(connection->spec->start_timeout),
                    findings);
    return stream;
}

static bool remove_container(const Connection *connection, const char *engine, const char *name,
                             GPtrArray *findings)
{
    g_autoptr(Stream) removal =
        run(connection, WORDS(engine, "rm", "--force", name), "removing a container", findings);
    if (stream_status(removal) <= 0)
        return stream_status(removal) == 0;
    g_autofree char *trouble = engine_complaint(removal);
    finding_explain(findings_add(findings, SEVERITY_ERROR, "container.engine",
                                 connection->host->name, "could not remove %s", name),
                    "%s", trouble);
    return false;
}

GPtrArray *containers_list(const Connection *connection, const char *id_to_remove,
                           GPtrArray *findings)
{
    GPtrArray *ids = argv_new();
    const char *job = "label=" LABEL_JOB;
    g_autofree char *user = g_strconcat("label=" LABEL_USER "=", connection_user(connection), NULL);
    g_auto(GStrv) engines = engine_candidates(connection->spec);
    /* A host may have no engine, or none for this user, and then has no such container. */
    for (char **engine = engines; *engine; engine++) {
        g_autoptr(Stream) list = run(connection,
                                     WORDS(*engine, "ps", "--all", "--filter", job, "--filter",
                                           user, "--format", "{{.Names}}"),
                                     "listing its containers", findings);
        g_auto(GStrv) names = g_strsplit(list->output->str, "\n", MAX_CONTAINERS);
        for (char **name = names; *name; name++) {
            /* An image that is committed from a container hands its labels on to strangers. */
            if (!g_regex_match_simple("^" JOB_CONTAINER_PREFIX "[0-9a-f]{8}$", *name, G_REGEX_RAW,
                                      0))
                continue;
            const char *id = *name + strlen(JOB_CONTAINER_PREFIX);
            if (!id_to_remove || (g_str_equal(id, id_to_remove) &&
                                  remove_container(connection, *engine, *name, findings)))
                argv_add(ids, id, NULL);
        }
    }
    return ids;
}
