/* The command line, read as horovodrun's argparse reads it. */
#pragma once

#include "launcher/settings/choice.h"
#include "launcher/settings/settings.h"

/* Sets the subcommand and the command, and adds a Choice for each option. It reads no further than
 * --help or --version. */
bool arguments_read(char **argv, Settings *settings, GPtrArray *choices, GError **error);
