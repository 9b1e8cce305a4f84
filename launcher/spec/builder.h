/* A JobSpec under construction, with the values that end up in the hosts. */
#pragma once

#include "launcher/spec/choice.h"
#include "launcher/spec/spec.h"

typedef struct {
    JobSpec spec;
    char *user, *key, *container, *image;
    const Choice *hosts;      /* -H or --hostfile, whichever is strongest */
    GPtrArray *exclusions;    /* Choice */
    GPtrArray *gpus;          /* Choice */
    GPtrArray *host_sections; /* HostSection */
} SpecBuilder;

/* Checks every choice and stores it. Later ones win, so they go weakest first. */
bool builder_apply(SpecBuilder *builder, const GPtrArray *choices, GError **error);
