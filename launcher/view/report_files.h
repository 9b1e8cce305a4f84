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
} ReportFile;

typedef struct {
    const JobSpec *spec;
    ReportFile json, html;
    Baseline *baseline; /* NULL once it has been compared */
    bool falls_short;   /* of the baseline, in speed or in what it measured */
} ReportFiles;

/* Reads the baseline and opens the reports. If one of them is refused, none is changed. */
bool report_files_open(ReportFiles *files, const JobSpec *spec, GError **error);

/* Adds what has become slower since the baseline, the first time that it is called. False if that
 * is an error. */
bool report_files_compare(ReportFiles *files, const json_t *measured, GPtrArray *findings);

void report_files_close(ReportFiles *files, const json_t *report);

bool report_files_path_is_stdout(const char *path);

/* Stdout, unless a report goes there. */
Sink *report_files_sink_for_words(const JobSpec *spec);
