/* Turns the problems that the benchmark's processes report into findings. */
#pragma once

#include "launcher/view/finding.h"

#include <jansson.h>

/* HOSTS has the name of each process's host. A record that makes no sense is dropped. */
void problems_add(GPtrArray *findings, json_t *record, const GPtrArray *hosts);

/* Puts the hosts' names into the messages, once no more can come. */
void problems_finish(GPtrArray *findings);
