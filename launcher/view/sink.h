/* A file that is written in the background, so that a paused terminal stops nothing else. */
#pragma once

#include "base/task.h"

typedef struct Sink Sink;

/* These are one sink if they are one file. */
Sink *sink_stdout(void);
Sink *sink_stderr(void);

/* Takes the descriptor. The name is for a message if writing fails. */
Sink *sink_new(int descriptor, const char *name);
/* Frees the sink once everything has been written. */
void sink_close(Sink *sink);

/* If another writer has left a line unfinished, this ends that line first. */
void sink_write(Sink *sink, const void *writer, const char *bytes, size_t length);
/* The same for the start of a file, which it takes. */
void sink_write_file(Sink *sink, const void *writer, int file, size_t length);
bool sink_has_open_line(const Sink *sink, const void *writer);

bool sink_is_terminal(const Sink *sink);
/* Whether writers should hold back until the watcher is called. */
bool sink_is_full(const Sink *sink);
/* The errno of the first write that failed, after which all is dropped; else 0. */
int sink_failure(const Sink *sink);

/* Called when a sink has made room, or has failed. NULL for none. */
void sinks_watch(void (*on_change)(void *owner), void *owner);

/* Waits until all has been written. False if the deadline came first. */
bool sinks_drain(Deadline deadline);
