/* What Docker and Podman say while they pull an image, and of one that they have. Pure. */
#pragma once

#include "launcher/view/finding.h"

/* Adds the error that explains a failed pull. */
void pull_blame(const char *engine, const char *image, const char *trouble, const char *host,
                GPtrArray *findings);

/* "pulling the image, 3 of 7 layers"; it is never freed. */
const char *pull_progress(const char *output, const char *errors);

typedef struct {
    char *identity; /* the same under any engine and storage driver, unlike the image's id */
    char *created;  /* a date */
    char **environment;
} Image;

/* From `ENGINE image inspect`. NULL if it is not that. */
Image *image_read(const char *json);
void image_free(Image *image);
