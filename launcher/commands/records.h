/* The files of --json, --html and --baseline. */
#pragma once

#include "launcher/spec/spec.h"
#include "launcher/view/baseline.h"
#include "launcher/view/sink.h"

#include <jansson.h>

typedef struct {
    Sink *file; /* NULL unless the option names one */
    bool is_stdout;
    bool is_baseline; /* so it is replaced only by a report that can be the next one */
    int descriptor;
} Record;

typedef struct {
    const JobSpec *spec;
    Record json, html;
    Baseline *baseline; /* NULL once it has been compared */
    bool falls_short;   /* of the baseline, in speed or in what it measured */
} Records;

/* Reads the baseline and opens the reports. If one of them is refused, none is changed. */
bool records_open(Records *records, const JobSpec *spec, GError **error);

/* Adds what has become slower since the baseline, the first time that it is called. False if that
 * is an error. */
bool records_compare(Records *records, const json_t *measured, GPtrArray *findings);

void records_close(Records *records, const json_t *report);

bool records_path_is_stdout(const char *path);

/* Stdout, unless a report goes there. */
Sink *records_sink_for_words(const JobSpec *spec);
