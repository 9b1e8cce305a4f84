/* What gpurun reads: lines on stdout, each the mark and one JSON object. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* gpurun asks for records by setting this to the host's interfaces on the job's network. */
#define RECORD_VARIABLE "GPURUN_BENCH_INTERFACES"
#define RECORD_MARK "#gpurun "
/* Marks a line of stderr that gpurun does not show, since it names the cause itself. */
#define RECORD_LOST_PEER "lost the connection to rank "

/* The functions do nothing with a record that nobody asked for. */
struct record {
    FILE *stream;
    char *text;
    size_t length;
    bool is_empty; /* the innermost object or list */
};

/* For the table and the records: stdout as it was at the start. */
extern FILE *output;

/* If records are wanted, what a library prints to stdout goes to stderr from then on. */
void output_open(void);

bool records_wanted(void);

/* The record is {"KIND": {...}}. */
void record_begin(struct record *record, const char *kind);
void record_send(struct record *record);

/* NAME is NULL inside a list. Null stands for an empty text, and for NAN. */
void record_text(struct record *record, const char *name, const char *text);
void record_number(struct record *record, const char *name, double number);
void record_flag(struct record *record, const char *name, bool flag);

/* BRACKET is that of an object or of a list. */
void record_open(struct record *record, const char *name, char bracket);
void record_close(struct record *record, char bracket);

/* A whole record, with words for gpurun's line of progress. */
void record_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
