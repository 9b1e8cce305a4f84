/* Reads a large JSON text a piece at a time. jansson's tree of the whole can take 80 times the
 * text's size. Pure. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef struct {
    const char *cursor; /* after an error, where that is */
} JsonReader;

/* Called with the reader at a value, which it must take, skip or walk. In an array, key is NULL. */
typedef bool JsonCallback(JsonReader *reader, const char *key, void *data, GError **error);

/* Calls back for each value of an object or an array, whichever this bracket opens. A value of any
 * other type is skipped. */
bool json_reader_walk(JsonReader *reader, char bracket, JsonCallback *callback, void *data,
                      GError **error);
/* Refuses a value of more than 64 KiB. */
json_t *json_reader_take(JsonReader *reader, GError **error);
/* Checks only that the value ends. */
bool json_reader_skip(JsonReader *reader, GError **error);
/* Checks that nothing is left. */
bool json_reader_finish(JsonReader *reader, GError **error);
