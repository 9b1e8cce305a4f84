#include "launcher/transport/container/container.h"

#include "base/argv.h"
#include "launcher/fleet/bootstrap.h"
#include "launcher/fleet/remote.h"
#include "launcher/transport/container/engine.h"
#include "launcher/transport/container/image.h"
#include "launcher/transport/container/sshd.h"

static bool we_are_in_a_container(void)
{
    return g_file_test("/.dockerenv", G_FILE_TEST_EXISTS) ||
           g_file_test("/run/.containerenv", G_FILE_TEST_EXISTS);
}

/* Of the engines' answers, returns the one that came closest to the container. */
static EngineAnswer ask_engines(const Connection *connection)
{
    g_auto(GStrv) engines = engine_candidates(connection->spec);
    EngineAnswer best = {0};
    for (char **engine = engines; *engine && best.outcome < ENGINE_RUNNING; engine++) {
        g_autoptr(Stream) inspect =
            connection_ask(connection, WORDS(*engine, "container", "inspect", "--format",
                                             ENGINE_FORMAT, connection->host->container));
        g_autofree char *trouble = stream_trouble(inspect);
        EngineAnswer answer = engine_read(g_intern_string(*engine), stream_status(inspect),
                                          inspect->output->str, trouble);
        if (engine == engines || answer.outcome > best.outcome)
            best = answer;
    }
    return best;
}

static Helper *exec_helper(const Connection *connection, const char *engine, GPtrArray *findings)
{
    const Host *host = connection->host;
    g_auto(GStrv) shell = bootstrap_argv(WORDS("host"));
    GPtrArray *words = argv_new();
    argv_add(words, engine, "exec", "--interactive", host->container, NULL);
    argv_add_all(words, shell);
    g_auto(GStrv) argv = argv_finish(words);

    Helper *outside = connection->host_helper;
    Stream *exec =
        helper_spawn(outside, &(Spawn){argv, outside->environment, .flags = SPAWN_INPUT});
    g_autoptr(GError) error = NULL;
    Helper *helper = bootstrap_converse(exec, connection->spec, &error) ? helper_new(exec) : NULL;
    if (helper && helper_wait_ready(helper, deadline_after(connection->spec->start_timeout)))
        return helper;

    g_autofree char *trouble = stream_trouble(exec);
    Finding *finding = findings_add(findings, SEVERITY_ERROR, "container.exec", host->name,
                                    "could not start gpurun's helper in %s", host->container);
    finding_explain(finding, "%s\n%s", error ? error->message : "the helper did not answer",
                    trouble);
    finding_advise(finding,
                   "`%s exec %s /bin/sh -c true` must work there, and the container's "
                   "/tmp or home must have room for a program",
                   engine, host->container);
    if (g_error_matches(error, BOOTSTRAP_ERROR, BOOTSTRAP_OTHER_CPU)) {
        g_autofree char *program = g_shell_quote(outside->program);
        finding_advise(finding,
                       "on " FINDING_HOST
                       ": %s exec -i -u 0 %s install /dev/stdin /usr/local/bin/gpurun-node <%s",
                       engine, host->container, program);
    }
    if (helper)
        helper_free(helper);
    else
        stream_close(exec);
    return NULL;
}

static bool enter(Connection *connection, const char *engine, bool is_worker, GPtrArray *findings)
{
    *connection->stage = "entering the container";
    connection->container_helper = exec_helper(connection, engine, findings);
    if (!connection->container_helper)
        return false;
    connection->venue = VENUE_CONTAINER;
    connection->job_helper = connection->container_helper;
    return !is_worker || sshd_start(connection, engine, findings);
}

bool container_enter(Connection *connection, bool is_worker, bool alone, GPtrArray *findings)
{
    if (connection->host->image) {
        const char *engine = image_start(connection, findings);
        if (!engine || !any_word_matches(connection->spec->container_args, "--net*"))
            return engine && enter(connection, engine, is_worker, findings);
        /* On a network of the user's choosing, it is judged as any running container is. */
    }
    EngineAnswer answer = ask_engines(connection);
    /* From inside the master container, this machine is that container. */
    if (connection->venue == VENUE_THIS_MACHINE && answer.outcome <= ENGINE_DOWN &&
        we_are_in_a_container()) {
        findings_add(findings, SEVERITY_NOTE, "container.inside", connection->host->name,
                     "is a container already, so gpurun takes it for %s",
                     connection->host->container);
        return true;
    }
    return engine_judge(&answer, connection->host, alone, findings) &&
           enter(connection, answer.engine, is_worker, findings);
}
