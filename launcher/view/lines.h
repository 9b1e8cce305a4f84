/* Passes one stream of a process to a sink in whole lines, so that no other writer splits them. */
#pragma once

#include "launcher/view/sink.h"

typedef struct Lines Lines;

typedef struct {
    const char *tag; /* starts each line; may be empty */
    bool timestamps;
    bool prompts;      /* show any unfinished line soon, not just a progress bar */
    const char *noise; /* NULL, or a constant that marks lines to leave out */
} LineStyle;

Lines *lines_new(Sink *sink, const LineStyle *style);
void lines_add(Lines *lines, const char *bytes, size_t length);
/* How many columns the tag and the time take. */
unsigned lines_prefix_width(const Lines *lines);
/* Passes on what is left. */
void lines_free(Lines *lines);
