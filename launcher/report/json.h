/* The object that --json writes. Later releases may only add to it. Pure. */
#pragma once

#include "launcher/report/finding.h"

#include <jansson.h>

typedef struct {
    const char *name;
    unsigned slots; /* 0 if unknown */
} ReportedHost;

/* Takes an array of ReportedHost, and an object whose members join the report. The text ends with
 * a newline. */
char *json_report(bool ok, const GPtrArray *findings, const GArray *hosts, json_t *measured);
