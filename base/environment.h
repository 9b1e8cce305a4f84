/* Variables with an index by name. GLib's g_environ_*() search them all at each call, so a loop of
 * those takes time with the square of their number. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Environment Environment;

/* Copies entries of the form NAME=VALUE, which may be NULL. */
Environment *environment_new(char **entries);
void environment_free(Environment *environment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Environment, environment_free)
/* Frees it, and returns its entries in order. */
char **environment_finish(Environment *environment);

/* NULL if it is not set. */
const char *environment_get(const Environment *environment, const char *name);
void environment_set(Environment *environment, const char *name, const char *value, bool overwrite);
