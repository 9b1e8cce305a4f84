/* Results of the hosts and settings code as short text, to compare with what a test expects.
 * The harness frees what these return. A failure gives "error: " and its message. */
#pragma once

#include "launcher/spec/spec.h"
#include "tests/unit/harness.h"

/* "root@qs2:4(port=22)(gpus=0,1) qs3" */
const char *describe_hosts(const GPtrArray *hosts, const GError *error);

/* The strings with '|' between them. */
const char *describe_list(const GPtrArray *strings);
const char *describe_words(char **words);

/* These take gpurun's arguments as one would type them in a shell. load() must succeed. */
JobSpec *load(const char *arguments);
const char *error_of(const char *arguments);
const char *hosts_of(const char *arguments);
const char *notices_of(const char *arguments);
const char *variables_of(const char *arguments); /* "A=1 B=2", sorted */
