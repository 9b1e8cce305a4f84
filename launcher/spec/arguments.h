/* The command line, read as horovodrun's argparse reads it. */
#pragma once

#include "launcher/spec/choice.h"
#include "launcher/spec/spec.h"

/* Sets the subcommand and the command, and adds a Choice for each option. It reads no further than
 * --help or --version. */
bool arguments_read(char **argv, JobSpec *spec, GPtrArray *choices, GError **error);
