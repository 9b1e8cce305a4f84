/* horovodrun's --config-file. */
#pragma once

#include "launcher/spec/choice.h"

/* Adds a Choice for each key that is known, and a notice for each that is not. */
bool yamlfile_load(const char *path, GPtrArray *choices, GPtrArray *notices, GError **error);

/* The value of a top-level key in YAML or JSON; NULL if it has none, or the text is neither. */
char *yamlfile_lookup(const char *text, const char *key);
