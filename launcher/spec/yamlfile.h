/* horovodrun's --config-file. */
#pragma once

#include "launcher/spec/choice.h"

/* Adds a Choice for each key that is known, and a notice for each that is not. */
bool yamlfile_load(const char *path, GPtrArray *choices, GPtrArray *notices, GError **error);
