/* Carries a process's stdout and stderr to where they go, no faster than those take them. */
#pragma once

#include "base/stream.h"
#include "launcher/view/lines.h"

typedef struct {
    Sink *console; /* NULL: not shown */
    Lines *lines;
    Sink *file; /* NULL, or one that gets the bytes as they are */
    void (*copy_to)(void *owner, const char *bytes, size_t length); /* NULL, or gets them too */
    /* NULL, or gives the text to show in place of this one, if that differs. */
    GString *(*edit)(void *owner, const GString *text);
    void *owner;
} Destination;

/* All zeros is one that has no process yet, and drops what comes. */
typedef struct {
    Stream *process;
    Destination out, err;
    GString *error_tail; /* the end of its stderr, whether or not that has been shown yet */
    size_t noted;        /* how much of process->errors is in there */
    gint64 last_time;
} ProcessOutput;

void destination_show(Destination *destination, Sink *console, const LineStyle *style);
void destination_hide(Destination *destination);

/* The WIRE_SIZE() that the process's terminal should have now. */
unsigned long process_output_terminal_size(const ProcessOutput *output);

void process_output_start(ProcessOutput *output, Stream *process);
/* Call it when the process has news, and when a sink has made room. True if anything moved. */
bool process_output_advance(ProcessOutput *output);
bool process_output_is_held_up(const ProcessOutput *output);
bool process_output_is_complete(const ProcessOutput *output);
/* Closes the process and the files. */
void process_output_clear(ProcessOutput *output);
