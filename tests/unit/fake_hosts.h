/* Hosts that exist only as the text that their files and programs give.
 *
 * Each is a table of keys and texts, which starts as HEALTHY in fake_hosts.c: a working machine
 * with two H100s. Changes to it have "; " after them, and apply to every host at first:
 *   on HOST...     the next changes apply to these hosts; * is any text
 *   KEY = TEXT
 *   no PATTERN     removes keys
 *
 * Keys such as read=/proc/meminfo are those of launcher/node/collect.h. A probe's name, from the
 * table in fake_hosts.c, stands for all that it prints, with | for a NUL. "NAME errors" and "NAME
 * status" are its stderr and its exit status. */
#pragma once

#include "launcher/spec/spec.h"

/* The merged findings, after the text has gone through the real parsers and checks. */
GPtrArray *fake_hosts_check(const JobSpec *spec, const char *changes);
