#include "mpi-glue/http.h"

#include <stdbool.h>
#include <string.h>

void http_request_clear(HttpRequest *request)
{
    g_clear_pointer(&request->method, g_free);
    g_clear_pointer(&request->path, g_free);
}

static HttpStatus read_body_length(char **headers, size_t *length)
{
    *length = 0;
    for (; *headers; headers++) {
        g_auto(GStrv) parts = g_strsplit(*headers, ":", 2);
        if (g_strv_length(parts) != 2 || g_ascii_strcasecmp(parts[0], "Transfer-Encoding") == 0)
            return HTTP_BAD_REQUEST;
        if (g_ascii_strcasecmp(parts[0], "Content-Length") != 0)
            continue;
        guint64 number;
        if (!g_ascii_string_to_unsigned(g_strstrip(parts[1]), 10, 0, G_MAXUINT64, &number, NULL))
            return HTTP_BAD_REQUEST;
        if (number > HTTP_MAX_BODY)
            return HTTP_TOO_LARGE;
        *length = number;
    }
    return HTTP_OK;
}

HttpStatus http_read_request(const char *bytes, size_t length, HttpRequest *request)
{
    if (!bytes)
        return HTTP_INCOMPLETE;
    const char *end = memmem(bytes, MIN(length, HTTP_MAX_HEAD), "\r\n\r\n", 4);
    if (!end)
        return length < HTTP_MAX_HEAD ? HTTP_INCOMPLETE : HTTP_TOO_LARGE;
    if (end == bytes || memchr(bytes, '\0', end - bytes))
        return HTTP_BAD_REQUEST;

    g_autofree char *head = g_strndup(bytes, end - bytes);
    g_auto(GStrv) lines = g_strsplit(head, "\r\n", -1);
    g_auto(GStrv) words = g_strsplit(lines[0], " ", -1);
    if (g_strv_length(words) != 3 || !g_str_has_prefix(words[2], "HTTP/1."))
        return HTTP_BAD_REQUEST;
    HttpStatus status = read_body_length(lines + 1, &request->body_length);
    if (status != HTTP_OK)
        return status;
    request->body = end + 4;
    if ((size_t)(bytes + length - request->body) < request->body_length)
        return HTTP_INCOMPLETE;
    request->method = g_strdup(words[0]);
    request->path = g_strdup(words[1]);
    return HTTP_OK;
}

GString *http_reply(HttpStatus status, GBytes *body)
{
    size_t length = 0;
    const char *bytes = body ? g_bytes_get_data(body, &length) : NULL;
    GString *reply = g_string_new(NULL);
    /* The client knows Content-Length in this spelling only. */
    g_string_printf(reply, "HTTP/1.1 %d %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
                    status, status == HTTP_OK ? "OK" : "Error", length);
    return length ? g_string_append_len(reply, bytes, (gssize)length) : reply;
}
