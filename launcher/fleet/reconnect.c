/* One try at giving a host's helper a new connection. Several may be under way at once, and the
 * host may be released at any wait. */
#include "launcher/fleet/remote.h"
#include "launcher/fleet/state.h"

static bool is_needed(const FleetHost *host)
{
    const Helper *helper = host->connection.host_helper;
    return host->fleet && (helper->state == HELPER_DETACHED ||
                           (helper->state == HELPER_READY && host->liveness.silence > 0));
}

static void note_failure(FleetHost *host, bool was_denied, GPtrArray *findings)
{
    /* The error is the last of them. */
    Finding *error = g_ptr_array_steal_index(findings, findings->len - 1);
    /* In a silent outage, that a login is not answered either is no news. */
    bool is_closed = host->connection.host_helper->state == HELPER_DETACHED;
    host->login_error_is_news |=
        was_denied ? host->liveness.denials == 0 : is_closed && !host->login_error;
    g_clear_pointer(&host->login_error, finding_free);
    host->login_error = error;
    if (was_denied)
        liveness_denied(&host->liveness);
}

/* Takes the stream. Of the connections that reach the helper, it uses the last to be written to. */
static void attach(FleetHost *host, Stream *stream)
{
    Helper *helper = host->connection.host_helper;
    host->was_reattached = true;
    heartbeat_ping(host);
    stream_close(helper_attach(helper, stream));
}

static void log_in(FleetHost *host)
{
    g_autoptr(GPtrArray) findings = findings_new();
    bool was_denied = false;
    g_autoptr(Stream) stream = host->transport->kind->reopen(
        host->transport, WORDS("attach", host->connection.host_helper->job_folder), &was_denied,
        findings);
    Deadline deadline = deadline_after(host->connection.spec->ssh_timeout);
    while (stream && !stream->output->len && !stream->ended && task_wait(&stream->change, deadline))
        continue;
    if (!is_needed(host))
        return;

    if (!stream) {
        note_failure(host, was_denied, findings);
    } else if (*stream->output->str == NODE_IS_GONE) {
        g_clear_pointer(&host->login_error, finding_free);
        helper_lose(host->connection.host_helper);
    } else if (*stream->output->str == NODE_IS_THERE) {
        stream_consume(stream, stream->output, 1);
        attach(host, g_steal_pointer(&stream));
    }
}

static void try_once(void *data)
{
    FleetHost *host = data;
    if (is_needed(host))
        log_in(host);
    host->pending_logins--;
    fleet_host_unref(host);
}

void reconnect_start(FleetHost *host)
{
    host->pending_logins++;
    task_start(try_once, g_rc_box_acquire(host));
}
