/* The parts of --help, which also make the man page and the completions. */
#pragma once

#include "launcher/spec/options.h"
#include "launcher/spec/spec.h"

/* "Usage: gpurun ...", and then paragraphs of prose or of indented examples. */
const char *help_introduction(Subcommand subcommand);
bool help_shows(Subcommand subcommand, const Option *option);
const char *help_topic_title(OptionTopic topic);
