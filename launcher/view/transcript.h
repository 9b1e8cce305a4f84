/* Carries a process's stdout and stderr to where they go, no faster than those take them. */
#pragma once

#include "base/stream.h"
#include "launcher/view/lines.h"

typedef struct {
    Sink *console; /* NULL: not shown */
    Lines *lines;
    Sink *file; /* NULL, or one that gets the bytes as they are */
    void (*divert)(void *owner, const char *bytes, size_t length); /* NULL, or gets them too */
    /* NULL, or gives the text to show in place of this one, if that differs. */
    GString *(*edit)(void *owner, const GString *text);
    void *owner;
} Track;

/* All zeros is one that has no process yet, and drops what comes. */
typedef struct {
    Stream *process;
    Track output, errors;
    GString *error_tail; /* the end of its stderr, whether or not that has been shown yet */
    size_t noted;        /* how much of process->errors is in there */
    gint64 last_heard;
} Transcript;

void track_show(Track *track, Sink *console, const LineStyle *style);
void track_hide(Track *track);

/* The WIRE_SIZE() that the process's terminal should have now. */
unsigned long transcript_terminal_size(const Transcript *transcript);

void transcript_start(Transcript *transcript, Stream *process);
/* Call it when the process has news, and when a sink has made room. True if anything moved. */
bool transcript_advance(Transcript *transcript);
bool transcript_is_held_up(const Transcript *transcript);
bool transcript_is_complete(const Transcript *transcript);
/* Closes the process and the files. */
void transcript_clear(Transcript *transcript);
