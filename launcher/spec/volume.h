/* The value of --volume. */
#pragma once

#include "launcher/spec/choice.h"

/* "SOURCE:TARGET[:MODES]" with whole paths, as an engine takes it. */
char *volume_read(const Choice *choice, GPtrArray *notices, GError **error);
