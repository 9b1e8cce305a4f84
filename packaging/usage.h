/* What the option table and the help pages say of how gpurun is used. */
#pragma once

#include "launcher/spec/help.h"

/* The paragraphs of a subcommand's help before its options; the first is "Usage: ...". */
char **usage_paragraphs(Subcommand subcommand);
/* Its own line of that first paragraph, from "gpurun" on. */
char *usage_synopsis(Subcommand subcommand);
bool usage_takes_command(Subcommand subcommand);

/* The completion scripts' word for what an option's value is, such as "files"; else "text". */
const char *usage_value_kind(const Option *option);
