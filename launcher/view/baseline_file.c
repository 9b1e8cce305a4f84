/* Reads what a comparison needs of an earlier report. docs/links.md states the limits. */
#include "base/argv.h"
#include "base/text.h"
#include "hostfile/host.h"
#include "launcher/view/baseline_parts.h"
#include "launcher/view/json.h"
#include "launcher/view/json_reader.h"

#include <string.h>

/* No report that gpurun writes has this many in the 256 MiB that a baseline may take. */
enum {
    MAX_LINKS = 3000000,
    MAX_SIZES = 300000,
};

typedef struct {
    Baseline *baseline;
    json_t *small; /* the members that are not lists */
    size_t host_count, link_count, size_count;
} Parser;

static bool check_count(size_t count, size_t limit, const char *what, GError **error)
{
    return count <= limit ||
           input_error(error, "the report has too many %s; the limit is %zu", what, limit);
}

static bool check_name(const char *name, GError **error)
{
    return strlen(name) <= HOST_MAX_NAME_LENGTH || host_check_name(name, error);
}

static bool read_link(JsonReader *reader, const char *key G_GNUC_UNUSED, void *data, GError **error)
{
    Parser *parser = data;
    LinkTable *links = parser->baseline->links;
    json_t *entry = json_reader_take(reader, error);
    bool ok = entry && check_name(json_text_at(entry, "from"), error) &&
              check_name(json_text_at(entry, "to"), error) &&
              link_table_add_json(links, entry, parser->link_count++, error);
    json_decref(entry);
    return ok && check_count(parser->link_count, MAX_LINKS, "links", error) &&
           check_count(links->hosts->len, HOST_MAX_COUNT, "hosts", error);
}

static bool read_size(JsonReader *reader, const char *key G_GNUC_UNUSED, void *data, GError **error)
{
    Parser *parser = data;
    json_t *entry = json_reader_take(reader, error);
    bool ok = entry && sizes_add_json(parser->baseline->sizes, entry, parser->size_count++, error);
    json_decref(entry);
    return ok && check_count(parser->size_count, MAX_SIZES, "sizes", error);
}

static bool read_host(JsonReader *reader, const char *key G_GNUC_UNUSED, void *data, GError **error)
{
    Parser *parser = data;
    json_t *entry = json_reader_take(reader, error);
    const char *name = json_string_value(entry);
    bool ok = entry && (!name || check_name(name, error));
    if (ok)
        argv_add(parser->baseline->bench_hosts, name, NULL);
    json_decref(entry);
    return ok && check_count(++parser->host_count, HOST_MAX_COUNT, "hosts", error);
}

static bool keep_or_skip(JsonReader *reader, const char *key, const char *wanted, Parser *parser,
                         GError **error)
{
    if (!word_matches(key, wanted))
        return json_reader_skip(reader, error);
    json_t *value = json_reader_take(reader, error);
    return value && json_object_set_new(parser->small, key, value) == 0;
}

static bool read_bench_member(JsonReader *reader, const char *key, void *data, GError **error)
{
    if (g_str_equal(key, "sizes"))
        return json_reader_walk(reader, '[', read_size, data, error);
    if (g_str_equal(key, "hosts"))
        return json_reader_walk(reader, '[', read_host, data, error);
    return keep_or_skip(reader, key, "collective ranks backend", data, error);
}

/* A network may be a subnet for each host, and no comparison needs it. */
static bool read_summary_member(JsonReader *reader, const char *key, void *data, GError **error)
{
    return keep_or_skip(reader, key, "method usual_bits_per_second tolerance", data, error);
}

static bool read_report_member(JsonReader *reader, const char *key, void *data, GError **error)
{
    if (g_str_equal(key, "links"))
        return json_reader_walk(reader, '[', read_link, data, error);
    if (g_str_equal(key, "links_summary"))
        return json_reader_walk(reader, '{', read_summary_member, data, error);
    if (g_str_equal(key, "bench"))
        return json_reader_walk(reader, '{', read_bench_member, data, error);
    return keep_or_skip(reader, key, "schema", data, error);
}

static bool check_kind(const Baseline *baseline, BaselineKind kind, GError **error)
{
    static const char *const commands[] = {
        [BASELINE_TCP] = "gpurun links",
        [BASELINE_NCCL_PAIRS] = "gpurun links --nccl-pairs",
        [BASELINE_BENCH] = "gpurun bench",
    };
    if (baseline->links->links->len == 0 && baseline->sizes->len == 0)
        return input_error(error, "the report has no measurements; `%s --json FILE` saves some",
                           commands[kind]);
    BaselineKind found = baseline->sizes->len > 0   ? BASELINE_BENCH
                         : baseline->links->is_nccl ? BASELINE_NCCL_PAIRS
                                                    : BASELINE_TCP;
    return found == kind || input_error(error, "the report is of `%s`, but this is `%s`",
                                        commands[found], commands[kind]);
}

static unsigned line_at(const char *text, const char *place)
{
    unsigned line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

static bool read_report(Parser *parser, const char *text, unsigned *line, GError **error)
{
    if (!*text_skip_spaces(text))
        return input_error(error, "the file is empty; a run that was stopped leaves its report so");
    JsonReader reader = {text};
    if (!json_reader_walk(&reader, '{', read_report_member, parser, error) ||
        !json_reader_finish(&reader, error)) {
        *line = line_at(text, reader.cursor);
        return false;
    }
    link_table_set_summary(parser->baseline->links, parser->small);
    parser->baseline->run = sizes_describe_run(parser->small);
    return json_number_at(parser->small, "schema") == JSON_REPORT_SCHEMA ||
           input_error(error, "not a report of --json: it lacks \"schema\": %d",
                       JSON_REPORT_SCHEMA);
}

Baseline *baseline_parse(const char *text, const char *path, BaselineKind kind, GError **error)
{
    Baseline *baseline = g_new(Baseline, 1);
    *baseline =
        (Baseline){link_table_new(), g_array_new(FALSE, FALSE, sizeof(SizeRow)), argv_new()};
    Parser parser = {baseline, json_object()};
    unsigned line = 0;
    if (!read_report(&parser, text, &line, error) || !check_kind(baseline, kind, error)) {
        baseline_free(g_steal_pointer(&baseline));
        input_error_locate(error, path, line);
    }
    json_decref(parser.small);
    return baseline;
}

void baseline_free(Baseline *baseline)
{
    if (!baseline)
        return;
    link_table_free(baseline->links);
    g_array_unref(baseline->sizes);
    g_ptr_array_unref(baseline->bench_hosts);
    g_free(baseline->run);
    g_free(baseline);
}
