/* What Docker and Podman say while they pull an image. Pure. */
#pragma once

#include "launcher/view/finding.h"

/* Adds the error that explains a failed pull. */
void pull_blame(const char *engine, const char *image, const char *trouble, const char *host,
                GPtrArray *findings);

/* "pulling the image, 3 of 7 layers"; it is never freed. */
const char *pull_progress(const char *output, const char *errors);
