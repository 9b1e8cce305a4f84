/* The rows of a benchmark, from the JSON report. Pure. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef struct {
    char kind[48]; /* the type and the operation: "float sum" */
    double bytes, seconds;
    double algbw, busbw; /* in bytes a second */
    double wrong;
} SizeRow;

/* An array of SizeRow, less those of no size; empty if the report has none. NULL if one is
 * malformed. */
GArray *sizes_from_json(const json_t *report, GError **error);

/* Adds one entry of "sizes" to such an array. The index is for a message. */
bool sizes_add_json(GArray *rows, json_t *entry, size_t index, GError **error);

/* "allreduce on 16 ranks with NCCL" */
char *sizes_describe_run(const json_t *bench);
