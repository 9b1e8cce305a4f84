#include "launcher/spec/yamlfile.h"

#include "base/text.h"
#include "launcher/spec/file.h"
#include "launcher/spec/suggest.h"

#include <string.h>
#include <yaml.h>

typedef struct {
    const char *path;
    yaml_document_t *document;
    GPtrArray *choices;
    GPtrArray *notices;
} Reader;

static unsigned line_of(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    return text_of(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           g_strv_contains((const char *[]){"", "~", "null", "Null", "NULL", NULL}, text_of(node));
}

static bool is_in_section(const Option *option, const char *section)
{
    return option->yaml && g_str_has_prefix(option->yaml, section) &&
           option->yaml[strlen(section)] == '.';
}

static void add_choice(Reader *reader, const Option *option, const char *key, const char *value,
                       const yaml_node_t *node)
{
    choices_add(reader->choices, &(Choice){option, LAYER_YAML, (char *)key, (char *)value,
                                           (char *)reader->path, line_of(node)});
}

static void note_unknown(Reader *reader, const char *key, const yaml_node_t *node)
{
    Suggestion suggestion = {key};
    suggestion_offer(&suggestion, "controller");
    for (const Option *option = options; option->names[0]; option++) {
        if (option->yaml)
            suggestion_offer(&suggestion, option->yaml);
    }
    g_autofree char *quoted = text_quote(key);
    g_autofree char *hint =
        suggestion.best ? g_strdup_printf("; did you mean '%s'?", suggestion.best) : g_strdup("");
    g_ptr_array_add(reader->notices, g_strdup_printf("%s:%u: ignoring the unknown key %s%s",
                                                     reader->path, line_of(node), quoted, hint));
}

static bool refuse(const Reader *reader, const yaml_node_t *node, const char *key,
                   const char *complaint, GError **error)
{
    input_error(error, "%s %s", key, complaint);
    return input_error_locate(error, reader->path, line_of(node));
}

static bool read_controller(Reader *reader, const yaml_node_t *value, GError **error)
{
    g_autofree char *name = g_ascii_strdown(text_of(value) ? text_of(value) : "", -1);
    if (!g_str_equal(name, "gloo") && !g_str_equal(name, "mpi"))
        return refuse(reader, value, "controller", "must be gloo or mpi", error);
    g_autofree char *flag = g_strconcat("--", name, NULL);
    add_choice(reader, option_named(flag), "controller", "true", value);
    return true;
}

static bool read_key(Reader *reader, const char *section, const yaml_node_pair_t *pair,
                     GError **error)
{
    const yaml_node_t *name = yaml_document_get_node(reader->document, pair->key);
    const yaml_node_t *value = yaml_document_get_node(reader->document, pair->value);
    g_autofree char *key = g_strconcat(section, ".", text_of(name), NULL);
    for (const Option *option = options; option->names[0]; option++) {
        if (g_strcmp0(option->yaml, key) != 0)
            continue;
        if (!text_of(value))
            return refuse(reader, name, key, "takes a single value", error);
        if (!is_null(value) && *text_of(value))
            add_choice(reader, option, key, text_of(value), name);
        return true;
    }
    note_unknown(reader, key, name);
    return true;
}

static bool read_section(Reader *reader, const yaml_node_t *name, const yaml_node_t *body,
                         GError **error)
{
    const char *section = text_of(name);
    if (body->type != YAML_MAPPING_NODE)
        return refuse(reader, name, section, "must hold indented 'key: value' lines", error);
    const yaml_node_pair_t *first = body->data.mapping.pairs.start;
    const yaml_node_pair_t *end = body->data.mapping.pairs.top;
    for (const Option *option = options; option->names[0]; option++) {
        if (first < end && option->yaml_default && is_in_section(option, section))
            add_choice(reader, option, option->yaml, option->yaml_default, name);
    }
    for (const yaml_node_pair_t *pair = first; pair < end; pair++) {
        if (!read_key(reader, section, pair, error))
            return false;
    }
    return true;
}

static bool read_top_level(Reader *reader, const yaml_node_pair_t *pair, GError **error)
{
    const yaml_node_t *name = yaml_document_get_node(reader->document, pair->key);
    const yaml_node_t *value = yaml_document_get_node(reader->document, pair->value);
    const char *key = text_of(name) ? text_of(name) : "";
    if (g_str_equal(key, "controller"))
        return is_null(value) || read_controller(reader, value, error);
    for (const Option *option = options; option->names[0]; option++) {
        if (is_in_section(option, key))
            return is_null(value) || read_section(reader, name, value, error);
    }
    note_unknown(reader, key, name);
    return true;
}

static bool read_document(Reader *reader, GError **error)
{
    const yaml_node_t *root = yaml_document_get_root_node(reader->document);
    if (!root || is_null(root))
        return true;
    if (root->type != YAML_MAPPING_NODE)
        return refuse(reader, root, "the file",
                      "is not horovodrun's YAML; give a gpurun.ini with --config", error);
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        if (!read_top_level(reader, pair, error))
            return false;
    }
    return true;
}

static bool refuse_syntax(const yaml_parser_t *parser, const char *text, const char *path,
                          GError **error)
{
    unsigned line = parser->problem_mark.line + 1;
    /* A wrong encoding comes with an offset in place of a line. */
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
        line += text[i] == '\n';
    input_error(error, "not valid YAML: %s", parser->problem);
    return input_error_locate(error, path, line);
}

bool yamlfile_load(const char *path, GPtrArray *choices, GPtrArray *notices, GError **error)
{
    g_autofree char *text = file_read(path, FILE_MAX_YAML_KIB, error);
    if (!text)
        return false;
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    bool ok = true;
    for (bool more = true; ok && more;) {
        yaml_document_t document;
        if (!yaml_parser_load(&parser, &document)) {
            ok = refuse_syntax(&parser, text, path, error);
            break;
        }
        more = yaml_document_get_root_node(&document) != NULL;
        ok = read_document(&(Reader){path, &document, choices, notices}, error);
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    return ok;
}

char *yamlfile_lookup(const char *text, const char *key)
{
    yaml_parser_t parser;
    yaml_document_t document;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    bool is_loaded = yaml_parser_load(&parser, &document);
    yaml_parser_delete(&parser);
    if (!is_loaded)
        return NULL;
    const yaml_node_t *root = yaml_document_get_root_node(&document), *value = NULL;
    if (root && root->type == YAML_MAPPING_NODE) {
        for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
             pair < root->data.mapping.pairs.top; pair++) {
            if (g_strcmp0(text_of(yaml_document_get_node(&document, pair->key)), key) == 0)
                value = yaml_document_get_node(&document, pair->value);
        }
    }
    char *found = value && !is_null(value) ? g_strdup(text_of(value)) : NULL;
    yaml_document_delete(&document);
    return found;
}
