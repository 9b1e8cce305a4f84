/* As much HTTP as Horovod's Gloo client speaks: one request on each connection. */
#pragma once

#include <glib.h>

enum {
    HTTP_MAX_HEAD = 4096,
    HTTP_MAX_BODY = 1 << 20,
};

typedef enum {
    HTTP_INCOMPLETE = 0,
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_STORAGE_FULL = 507,
} HttpStatus;

typedef struct {
    char *method, *path;
    const char *body; /* within the bytes that were read */
    size_t body_length;
} HttpRequest;

void http_request_clear(HttpRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpRequest, http_request_clear)

/* Fills in the request if it returns HTTP_OK. */
HttpStatus http_read_request(const char *bytes, size_t length, HttpRequest *request);

/* The body may be NULL. */
GString *http_reply(HttpStatus status, GBytes *body);
