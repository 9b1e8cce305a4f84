/* What a host is like, as the job will see it. */
#pragma once

#include "launcher/fleet/connection.h"
#include "launcher/probe/interface.h"
#include "mpi-glue/program.h"

typedef struct {
    GArray *interfaces;

    char *workdir;      /* where the ranks start */
    char **environment; /* the job's, before any rank's own variables */
    char **command;     /* empty if there is none */
    Program *program;
    bool has_program;     /* the command's first word can be run */
    bool lacks_script;    /* see program_script() */
    char *missing_folder; /* where the ranks were meant to start, if they cannot; else NULL */

    /* Each is NULL if the command has none. */
    char *binary, *loader; /* the first word's real path if it is compiled, and what loads it */
    char *python;
    char *lacked_interpreter; /* that its #! line names */
    char *script;
    char *script_digest;
    gint64 script_time;    /* of its last change */
    bool has_our_script;   /* the same as that on the launching machine */
    bool has_stale_script; /* that machine has another at this very path, and a newer one */

    GHashTable *tools; /* of mpirun, the MPIs' daemons and nvidia-smi: name to path, if on PATH */
    char *mpi_digest;  /* of mpirun and the daemons */
    char *mpi_version; /* what mpirun says of itself; the first host only, else NULL */

    unsigned gpu_count; /* 0 if it has none, or was not asked */
    unsigned slots;
} Facts;

/* One host's gathering of its facts. */
typedef struct {
    const Connection *connection;
    const Forwarding *forwarding;
    bool is_first;
    GPtrArray *findings;
    Facts *facts;
    const Workload *workload;
} Survey;

/* Sets survey->facts, all but what takes a slow program to learn, unless an error was added to the
 * findings. */
void facts_gather(Survey *survey);
/* Adds the MPI's version and the slots. False if an error was added. */
bool facts_complete(Survey *survey);
void facts_free(Facts *facts);

/* Copies a program of shipment.h to where the job runs, unless it is there already. Returns its
 * path there, or NULL with an error added. Needs only the connection, stage and findings. */
char *facts_place_shipment(Survey *survey, const char *name);

const char *facts_tool(const Facts *facts, const char *name);
