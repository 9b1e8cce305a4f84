#include "record.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

FILE *output;

bool records_wanted(void)
{
    return getenv(RECORD_VARIABLE);
}

void output_open(void)
{
    output = records_wanted() ? fdopen(dup(STDOUT_FILENO), "w") : NULL;
    if (output)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    else
        output = stdout;
    /* Rows appear as they are measured, and survive a deadline. */
    setvbuf(output, NULL, _IOLBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
}

static bool start_value(struct record *record, const char *name)
{
    if (!record->stream)
        return false;
    if (!record->is_empty)
        fputc(',', record->stream);
    record->is_empty = false;
    if (name)
        fprintf(record->stream, "\"%s\":", name);
    return true;
}

void record_open(struct record *record, const char *name, char bracket)
{
    if (start_value(record, name))
        fputc(bracket, record->stream);
    record->is_empty = true;
}

void record_close(struct record *record, char bracket)
{
    if (record->stream)
        fputc(bracket, record->stream);
    record->is_empty = false;
}

void record_begin(struct record *record, const char *kind)
{
    *record = (struct record){.is_empty = true};
    if (records_wanted())
        record->stream = open_memstream(&record->text, &record->length);
    record_open(record, NULL, '{');
    record_open(record, kind, '{');
}

void record_send(struct record *record)
{
    if (!record->stream)
        return;
    fclose(record->stream);
    fprintf(output, RECORD_MARK "%s}}\n", record->text);
    free(record->text);
}

void record_text(struct record *record, const char *name, const char *text)
{
    if (!start_value(record, name))
        return;
    if (!*text) {
        fputs("null", record->stream);
        return;
    }
    fputc('"', record->stream);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', record->stream);
        fputc((unsigned char)*text < ' ' ? ' ' : *text, record->stream);
    }
    fputc('"', record->stream);
}

void record_number(struct record *record, const char *name, double number)
{
    if (!start_value(record, name))
        return;
    if (isfinite(number))
        fprintf(record->stream, "%.15g", number);
    else
        fputs("null", record->stream);
}

void record_flag(struct record *record, const char *name, bool flag)
{
    if (start_value(record, name))
        fputs(flag ? "true" : "false", record->stream);
}

void record_progress(const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct record record;
    record_begin(&record, "progress");
    record_text(&record, "text", text);
    record_send(&record);
}
