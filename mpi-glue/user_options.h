/* The user's --binding-args and --mpi-args, read as mpirun's options. */
#pragma once

#include "mpi-glue/mpirun.h"

typedef struct {
    char *name;        /* without its dashes; NULL for words before the first option */
    GPtrArray *values; /* the words up to the next option */
} UserOption;

/* What to do about options that would collide with the way that gpurun launches. */
typedef struct {
    const char *names;  /* for word_matches(); NULL ends a table */
    const char *advice; /* why it is refused; NULL: gpurun sees to it, so it is left out */
} Reserved;

#define ADVICE_HOSTS "gpurun gives mpirun the hosts; use -H or --hostfile"
#define ADVICE_RANKS "gpurun gives mpirun the number of ranks; use gpurun's own -np"
#define ADVICE_LOGIN "gpurun logs in to the hosts itself; use -p, -i, --ssh-user or --ssh-command"
#define ADVICE_OUTPUT \
    "the ranks' input and output do not pass through mpirun; see gpurun's own options for them"
#define ADVICE_PROGRAM "gpurun starts one program, the command at the end of its own line"
#define ADVICE_WORKDIR "use gpurun's --workdir"

/* An array of UserOption. Those that match `pairs` take a name and a value, whatever the value
 * looks like, and only the last one for each name is kept. */
GPtrArray *user_options_read(const MpiJob *job, const char *pairs);

bool user_options_have(const GPtrArray *options, const char *names);

/* The entry of the table for this name, or NULL. */
const Reserved *reserved_find(const Reserved *table, const char *name);

/* Adds the options to mpirun's argv, less the reserved ones. Names longer than a letter get
 * `dashes` before them. */
bool user_options_add(GPtrArray *argv, const GPtrArray *options, const Reserved *table,
                      const char *dashes, GError **error);

/* Sets the error and returns false. */
bool user_option_refuse(GError **error, const char *word, const char *advice);
