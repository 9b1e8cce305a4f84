/* What an engine says of an image that it has. Pure. */
#pragma once

typedef struct {
    char *identity; /* the same under any engine and storage driver, unlike the image's id */
    char *created;  /* a date */
    char **environment;
} Image;

/* From `ENGINE image inspect`. NULL if it is not that. */
Image *image_read(const char *json);
void image_free(Image *image);
