/* Writes a file in the background, so that a paused terminal or a slow disk stops nothing else.
 *
 * A few threads serve all files, and last as long as the process. */
#pragma once

#include "base/task.h"

typedef struct Writer Writer;

/* Called when a full writer has made room, with a failure of 0, and once if a write fails. */
typedef void WriterNews(const char *name, int failure);

/* Takes the descriptor. */
Writer *writer_new(int descriptor, const char *name, WriterNews *on_news);
/* Closes the file and frees the writer, once everything has been written. */
void writer_close(Writer *writer);

void writer_add(Writer *writer, const char *bytes, size_t length);

/* The backlog at which a writer is full. */
size_t writers_full_bytes(void);
/* Raises that by so much, in place of any earlier call. Nobody is told of the new room. */
void writers_set_extra_room(size_t bytes);

/* The bytes that have been added and not yet written. */
size_t writer_backlog(const Writer *writer);
/* Of all writers together. */
size_t writers_backlog(void);
/* The errno of the first write that failed, after which all is dropped; else 0. */
int writer_failure(const Writer *writer);

/* Waits until every writer has written all. False if the deadline came first. */
bool writers_drain(Deadline deadline);
