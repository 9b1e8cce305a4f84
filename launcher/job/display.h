/* Where the ranks' output goes: tags, --output-ranks and --output-filename. */
#pragma once

#include "launcher/job/job.h"

/* False if a file for --output-filename cannot be made. */
bool display_open(Job *job, GError **error);

/* Passes on what a slow reader held up, giving the ranks turns. */
void display_advance(Job *job);

bool display_is_complete(const Job *job);
/* Time that a rank spends waiting for a slow reader counts as printing. */
gint64 display_last_heard(const Job *job);

/* Fits the terminals of a Job's ranks to gpurun's own. */
void display_resize(void *job);
