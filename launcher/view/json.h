/* The object that --json writes. Later releases may only add to it. Pure. */
#pragma once

#include "launcher/view/finding.h"

#include <jansson.h>

enum {
    JSON_REPORT_SCHEMA = 1,
};

typedef struct {
    const char *name;
    unsigned slots; /* 0 if unknown */
} ReportedHost;

/* Takes an array of ReportedHost, and an object whose members join the report. */
json_t *json_report(bool ok, const GPtrArray *findings, const GArray *hosts, json_t *measured);

/* The text ends with a newline. */
char *json_report_text(const json_t *report);

/* A member of an object; empty or 0 if it is missing or of another type. */
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
