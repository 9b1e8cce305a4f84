/* Options that were typed for a subcommand that they are not for. Ignoring one could pass a gate
 * that was never tried. gpurun.ini may have any, since it serves every subcommand. */
#pragma once

#include "launcher/spec/spec.h"

/* Takes the rest of the command line, from an option on. */
bool scope_check_word(Subcommand subcommand, char **words, GError **error);
bool scope_check_choices(Subcommand subcommand, const GPtrArray *choices, GError **error);
