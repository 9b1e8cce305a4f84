#include "launcher/job/display.h"

#include "base/text.h"
#include "hostfile/rankset.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* horovodrun's tags, which people's scripts look for. */
static char *tag_of(const Rank *rank, const char *stream)
{
    const Job *job = rank->job;
    if (job->spec->no_tag_output || job->listener)
        return g_strdup("");
    return g_strdup_printf(job->plan->mode.gloo ? "[%u]<%s>:" : "[1,%u]<%s>:", rank->number,
                           stream);
}

static Sink *open_file(const Rank *rank, const char *stream, GError **error)
{
    const Job *job = rank->job;
    int digits = snprintf(NULL, 0, "%u", job->rank_count - 1);
    g_autofree char *folder =
        g_strdup_printf("%s/rank.%0*u", job->spec->output_folder, digits, rank->number);
    g_autofree char *path = g_build_filename(folder, stream, NULL);
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (job->attempt > 1 ? O_APPEND : O_TRUNC);
    int file = g_mkdir_with_parents(folder, 0777) == 0 ? open(path, flags, 0666) : -1;
    if (file >= 0)
        return sink_new(file, path);
    input_error(error, "--output-filename: cannot write %s: %s", path, g_strerror(errno));
    return NULL;
}

static void pass_to_listener(void *owner, const char *bytes, size_t length)
{
    const Rank *rank = owner;
    const Listener *listener = rank->job->listener;
    listener->hear(listener->owner, rank, bytes, length);
}

static bool open_track(Rank *rank, Track *track, Sink *console, const char *stream, GError **error)
{
    const JobSpec *spec = rank->job->spec;
    const Listener *listener = rank->job->listener;
    if (listener && track == &rank->transcript.output) {
        *track = (Track){listener->sink, .divert = pass_to_listener, .owner = rank};
    } else if (!spec->output_ranks || rankset_contains(spec->output_ranks, rank->number)) {
        g_autofree char *tag = tag_of(rank, stream);
        track_show(
            track, console,
            &(LineStyle){tag, spec->timestamps,
                         rank->number == 0 && isatty(STDIN_FILENO) && sink_is_terminal(console),
                         listener ? listener->noise : NULL});
    }
    if (spec->output_folder)
        track->file = open_file(rank, stream, error);
    return track->file || !spec->output_folder;
}

bool display_open(Job *job, GError **error)
{
    for (Rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        if (!open_track(rank, &rank->transcript.output, sink_stdout(), "stdout", error) ||
            !open_track(rank, &rank->transcript.errors, sink_stderr(), "stderr", error))
            return false;
    }
    return true;
}

void display_resize(void *data)
{
    const Job *job = data;
    for (unsigned i = 0; i < job->rank_count; i++) {
        const Transcript *transcript = &job->ranks[i].transcript;
        if (transcript->process)
            helper_tell_about(transcript->process, WIRE_RESIZE,
                              transcript_terminal_size(transcript));
    }
}

void display_advance(Job *job)
{
    for (unsigned i = 0, first = job->next_heard; i < job->rank_count; i++) {
        unsigned number = (first + i) % job->rank_count;
        if (transcript_advance(&job->ranks[number].transcript))
            job->next_heard = number + 1;
    }
}

bool display_is_complete(const Job *job)
{
    for (unsigned i = 0; i < job->rank_count; i++) {
        if (!transcript_is_complete(&job->ranks[i].transcript))
            return false;
    }
    return true;
}

gint64 display_last_heard(const Job *job)
{
    gint64 last = 0;
    for (unsigned i = 0; i < job->rank_count; i++) {
        const Transcript *transcript = &job->ranks[i].transcript;
        if (transcript_is_held_up(transcript))
            return g_get_monotonic_time();
        last = MAX(last, transcript->last_heard);
    }
    return last;
}
