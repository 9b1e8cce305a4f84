/* Measures each direction in turn with the applets of launcher/node/traffic.h. */
#include "launcher/fleet/remote.h"
#include "launcher/measure/links_pair.h"
#include "launcher/node/traffic.h"

#include <string.h>

/* A sender has ended by then, or has given up by itself. */
#define SENDER_SECONDS 5

enum {
    BYTES,
    NANOSECONDS,
    ROUND_TRIP,
    RESULT_LENGTH,
};

static Stream *start(Endpoint *endpoint, const char *applet, char **arguments, const char *secret)
{
    Stream *stream = remote_applet(endpoint->connection->job_helper, applet, arguments);
    stream_write(stream, secret, TRAFFIC_SECRET_LENGTH);
    return stream;
}

/* Takes a line of exactly this many whole numbers off the output. */
static bool read_numbers(Stream *stream, Deadline deadline, guint64 *numbers, unsigned count)
{
    if (!stream_wait_text(stream, "\n", deadline))
        return false;
    g_autofree char *line = g_strndup(stream->output->str, strcspn(stream->output->str, "\n"));
    stream_consume(stream, stream->output, strlen(line) + 1);
    g_auto(GStrv) words = g_strsplit(line, " ", (int)count);
    for (unsigned i = 0; i < count; i++) {
        if (!words[i] ||
            !g_ascii_string_to_unsigned(words[i], 10, 0, G_MAXINT64, &numbers[i], NULL))
            return false;
    }
    return true;
}

static void collect(PairTest *test, Endpoint *from, Endpoint *to, Stream *sender)
{
    double timeout = to->connection->spec->start_timeout;
    guint64 numbers[RESULT_LENGTH];
    if (!stream_wait_end(sender, deadline_after(SENDER_SECONDS + timeout))) {
        endpoint_drop(from, sender);
    } else if (!read_numbers(sender, 0, numbers, RESULT_LENGTH) || numbers[NANOSECONDS] == 0) {
        g_autofree char *trouble = stream_trouble(sender);
        pair_test_fail(test, from, to, trouble);
    } else if (numbers[BYTES] == 0) {
        pair_test_fail(test, from, to, "small packets arrive, but large ones do not");
    } else {
        double bytes = (double)numbers[BYTES], seconds = (double)numbers[NANOSECONDS] / 1e9;
        link_table_record(test->table, from->host, to->host, 8 * bytes / seconds,
                          (double)numbers[ROUND_TRIP] / 1e9);
    }
}

static void measure(PairTest *test, Endpoint *from, Endpoint *to)
{
    const JobSpec *spec = to->connection->spec;
    const char *address = to->info->network.address;
    g_autofree char *secret = g_uuid_string_random();
    g_autofree char *first = g_strdup_printf("%u", spec->port_range.first);
    g_autofree char *last = g_strdup_printf("%u", spec->port_range.last);
    *to->connection->stage = "opening a port";
    g_autoptr(Stream) receiver = start(to, "receive", WORDS(address, first, last), secret);
    guint64 offer[2];
    if (!read_numbers(receiver, deadline_after(spec->start_timeout), offer, 2)) {
        Finding *finding = endpoint_drop(to, receiver);
        if (receiver->exited && spec->port_range.first)
            finding_advise(finding, "give --port-range more ports, all above 1023");
        return;
    }
    g_autofree char *port = g_strdup_printf("%" G_GUINT64_FORMAT, offer[0]);
    g_autofree char *streams = g_strdup_printf("%" G_GUINT64_FORMAT, offer[1]);
    *from->connection->stage = "sending";
    *to->connection->stage = "receiving";
    g_autoptr(Stream) sender = start(from, "send", WORDS(address, port, streams), secret);
    collect(test, from, to, sender);
}

void pair_test_tcp(PairTest *test)
{
    Endpoint *first = test->endpoints[0], *second = test->endpoints[1];
    measure(test, first, second);
    if (!first->host->is_gone && !second->host->is_gone)
        measure(test, second, first);
}
