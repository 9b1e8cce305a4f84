#include "launcher/view/json_reader.h"

#include "base/text.h"

#include <string.h>

#define BLANKS " \t\r\n"

enum {
    MAX_VALUE_BYTES = 64 << 10,
};

static char peek(JsonReader *reader)
{
    reader->cursor += strspn(reader->cursor, BLANKS);
    return *reader->cursor;
}

static bool accept(JsonReader *reader, char sign)
{
    bool is_there = peek(reader) == sign;
    reader->cursor += is_there;
    return is_there;
}

static bool refuse(const JsonReader *reader, const char *expected, GError **error)
{
    if (!*reader->cursor)
        return input_error(error, "not a report of --json: the file is cut short");
    g_autofree char *line = g_strndup(reader->cursor, MIN(strcspn(reader->cursor, "\n"), 100));
    g_autofree char *quoted = text_quote(line);
    return input_error(error, "not a report of --json: %s expected near %s", expected, quoted);
}

bool json_reader_skip(JsonReader *reader, GError **error)
{
    if (!strchr("{[\"", peek(reader)) || !*reader->cursor) {
        size_t length = strcspn(reader->cursor, ",]}" BLANKS);
        reader->cursor += length;
        return length > 0 || refuse(reader, "a value", error);
    }
    size_t depth = 0;
    bool in_string = false;
    do {
        char c = *reader->cursor;
        if (!c)
            return refuse(reader, "more", error);
        reader->cursor += in_string && c == '\\' && reader->cursor[1] ? 2 : 1;
        in_string ^= c == '"';
        depth += !in_string && (c == '{' || c == '[');
        depth -= !in_string && (c == '}' || c == ']');
    } while (in_string || depth > 0);
    return true;
}

json_t *json_reader_take(JsonReader *reader, GError **error)
{
    peek(reader);
    const char *start = reader->cursor;
    if (!json_reader_skip(reader, error))
        return NULL;
    size_t length = (size_t)(reader->cursor - start);
    if (length > MAX_VALUE_BYTES) {
        reader->cursor = start;
        input_error(error, "an entry is too large; the limit is %d KiB", MAX_VALUE_BYTES >> 10);
        return NULL;
    }
    json_error_t problem;
    json_t *value = json_loadb(start, length, JSON_DECODE_ANY, &problem);
    if (!value) {
        reader->cursor = start + CLAMP(problem.position, 0, (int)length);
        input_error(error, "not a report of --json: %s", problem.text);
    }
    return value;
}

static bool read_member(JsonReader *reader, JsonCallback *callback, void *data, GError **error)
{
    if (peek(reader) != '"')
        return refuse(reader, "a key", error);
    json_t *key = json_reader_take(reader, error);
    bool ok = key && (accept(reader, ':') || refuse(reader, "':'", error)) &&
              callback(reader, json_string_value(key), data, error);
    json_decref(key);
    return ok;
}

bool json_reader_walk(JsonReader *reader, char bracket, JsonCallback *callback, void *data,
                      GError **error)
{
    if (!accept(reader, bracket))
        return json_reader_skip(reader, error);
    char end = bracket == '{' ? '}' : ']';
    if (accept(reader, end))
        return true;
    do {
        if (!(bracket == '{' ? read_member(reader, callback, data, error)
                             : callback(reader, NULL, data, error)))
            return false;
    } while (accept(reader, ','));
    return accept(reader, end) || refuse(reader, "','", error);
}

bool json_reader_finish(JsonReader *reader, GError **error)
{
    return !peek(reader) || refuse(reader, "the end of the file", error);
}
