#include "launcher/connect/container.h"

#include "launcher/connect/bootstrap.h"
#include "launcher/connect/engine.h"
#include "launcher/connect/image.h"
#include "launcher/connect/sshd.h"
#include "launcher/link/remote.h"
#include "mpi-glue/argv.h"

static bool we_are_in_a_container(void)
{
    return g_file_test("/.dockerenv", G_FILE_TEST_EXISTS) ||
           g_file_test("/run/.containerenv", G_FILE_TEST_EXISTS);
}

/* Of the engines' answers, returns the one that came closest to the container. */
static EngineAnswer ask_engines(const Connection *connection)
{
    g_auto(GStrv) engines = engine_candidates(connection->settings);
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

static Node *exec_node(const Connection *connection, const char *engine, GPtrArray *findings)
{
    const Host *host = connection->host;
    g_auto(GStrv) shell = bootstrap_argv(WORDS("host"));
    GPtrArray *words = argv_new();
    argv_add(words, engine, "exec", "--interactive", host->container, NULL);
    argv_add_all(words, shell);
    g_auto(GStrv) argv = argv_finish(words);

    Node *outside = connection->host_node;
    Stream *exec = node_spawn(outside, &(Spawn){argv, outside->environment, .flags = SPAWN_INPUT});
    g_autoptr(GError) error = NULL;
    Node *node = bootstrap_converse(exec, connection->settings, &error) ? node_new(exec) : NULL;
    if (node && node_wait_ready(node, deadline_after(connection->settings->start_timeout)))
        return node;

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
    if (node)
        node_free(node);
    else
        stream_close(exec);
    return NULL;
}

static bool enter(Connection *connection, const char *engine, bool is_worker, GPtrArray *findings)
{
    *connection->stage = "entering the container";
    connection->container_node = exec_node(connection, engine, findings);
    if (!connection->container_node)
        return false;
    connection->venue = VENUE_CONTAINER;
    connection->job_node = connection->container_node;
    return !is_worker || sshd_start(connection, engine, findings);
}

bool container_enter(Connection *connection, bool is_worker, GPtrArray *findings)
{
    if (connection->host->image) {
        const char *engine = image_start(connection, findings);
        if (!engine || !any_word_matches(connection->settings->container_args, "--net*"))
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
    bool alone = connection->settings->hosts->len == 1;
    return engine_judge(&answer, connection->host, alone, findings) &&
           enter(connection, answer.engine, is_worker, findings);
}
