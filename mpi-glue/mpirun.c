#include "base/argv.h"
#include "mpi-glue/modules.h"

#include <string.h>

/* With these, mpirun takes the allocation's hosts and starts its daemons through the scheduler. */
static const char scheduler_variables[] =
    "SLURM_* PBS_* LSB_* LSF_* SGE_ROOT PE_HOSTFILE LOADL_* COBALT_* JSM_* FLUX_* ALPS_*";

/* mpirun's start-up time grows with the square of the number of its variables, and the ranks get
 * theirs from gpurun. So past this many, mpirun gets only those that it may need. */
enum {
    MAX_OTHER_VARIABLES = 1000,
};

static const char runtime_variables[] =
    "*MPI* OPAL_* ORTE_* PRTE_* PMI* HYD* HWLOC_* UCX_* FI_* LD_* *PATH HOME USER LOGNAME SHELL "
    "TMP* LANG LC_* CONDA_* GPURUN_* *_VISIBLE_DEVICES";

const Mpi *mpi_recognise(const char *version_output)
{
    const Mpi *const known[] = {&mpi_open_mpi4, &mpi_open_mpi5, &mpi_hydra};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (known[i]->recognises(version_output))
            return known[i];
    }
    return NULL;
}

char *mpi_host_list(const MpiJob *job, HostAlias *alias)
{
    GString *list = g_string_new(NULL);
    for (unsigned host = 0; host < job->host_count; host++) {
        g_autofree char *name = !alias      ? g_strdup(job->hosts[host].name)
                                : host == 0 ? g_strdup("localhost")
                                            : alias(host);
        g_string_append_printf(list, "%s%s:%u", host ? "," : "", name, job->hosts[host].slots);
    }
    return g_string_free(list, FALSE);
}

/* 0 if the word is no host's alias. */
static unsigned host_of_alias(const MpiJob *job, const char *word, HostAlias *alias)
{
    for (unsigned host = 1; host < job->host_count; host++) {
        g_autofree char *name = alias(host);
        if (g_str_equal(name, word))
            return host;
    }
    return 0;
}

GString *mpi_name_hosts(const Mpi *mpi, const MpiJob *job, const GString *text)
{
    GString *named = NULL;
    const char *copied = text->str, *end = text->str + text->len;
    size_t prefix_length = strlen(mpi->alias_prefix);
    for (const char *at = copied;
         (at = memmem(at, (size_t)(end - at), mpi->alias_prefix, prefix_length));) {
        size_t length = prefix_length + strspn(at + prefix_length, "0123456789.");
        while (length > prefix_length && at[length - 1] == '.')
            length--;
        g_autofree char *word = g_strndup(at, length);
        unsigned host = length > prefix_length ? host_of_alias(job, word, mpi->alias) : 0;
        if (host) {
            named = g_string_append_len(named ? named : g_string_new(NULL), copied, at - copied);
            g_string_append(named, job->hosts[host].name);
            copied = at + length;
        }
        at += length;
    }
    return named ? g_string_append_len(named, copied, end - copied) : NULL;
}

/* mpirun puts double quotes around a word and escapes nothing inside them. */
static char *unquote(const char *word)
{
    size_t length = strlen(word);
    bool quoted = length >= 2 && word[0] == '"' && word[length - 1] == '"';
    return quoted ? g_strndup(word + 1, length - 2) : g_strdup(word);
}

static bool ends_with_program(const char *word, const char *program)
{
    g_autofree char *text = g_strchomp(unquote(word));
    size_t start = strlen(text) - strlen(program);
    return g_str_has_suffix(text, program) && (start == 0 || strchr("/ ;", text[start - 1]));
}

GPtrArray *mpi_read_agent_call(const MpiJob *job, char **words, HostAlias *alias,
                               const char *daemon, unsigned *host)
{
    while (*words && !(*host = host_of_alias(job, *words, alias)))
        words++;
    bool in_subshell = false;
    for (; *words && !ends_with_program(*words, daemon); words++)
        in_subshell |= **words == '(';
    if (!*words)
        return NULL;

    /* Each host finds the daemon on its own PATH, which may differ from the first host's. */
    GPtrArray *argv = argv_new();
    argv_add(argv, daemon, NULL);
    while (*++words && (words[1] || !in_subshell))
        g_ptr_array_add(argv, unquote(*words));
    return argv;
}

/* The words in which the user may have asked mpirun to pass a variable on, as in -x NAME. */
static GHashTable *named_by_user(const MpiJob *job, char **environment)
{
    g_autofree char *arguments = job->mpi_args ? g_strjoinv(" ", job->mpi_args) : g_strdup("");
    g_autofree char *text = g_strjoin(
        " ", arguments, g_environ_getenv(environment, "OMPI_MCA_mca_base_env_list"), NULL);
    g_autofree char **words = g_strsplit_set(text, " ,;", -1);
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **word = words; *word; word++)
        g_hash_table_add(names, *word);
    return names;
}

char **mpi_daemon_environment(const MpiJob *job, char **environment)
{
    g_autoptr(GHashTable) named = named_by_user(job, environment);
    GPtrArray *kept = argv_new();
    unsigned others = 0;
    for (char **entry = environment; entry && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        if (!word_matches(name, scheduler_variables) &&
            (word_matches(name, runtime_variables) || g_hash_table_contains(named, name) ||
             others++ < MAX_OTHER_VARIABLES))
            argv_add(kept, *entry, NULL);
    }
    g_strfreev(environment);
    /* The GL plugin hangs on whatever listens on an X display's port, as TensorBoard does. */
    return g_environ_setenv(argv_finish(kept), "HWLOC_COMPONENTS", "-gl,-opencl", FALSE);
}

char *mpi_ssh_arguments(const MpiStandalone *standalone)
{
    GString *text = g_string_new(NULL);
    if (standalone->user)
        g_string_append_printf(text, " -l %s", standalone->user);
    if (standalone->ssh_port)
        g_string_append_printf(text, " -p %u", standalone->ssh_port);
    if (standalone->key)
        g_string_append_printf(text, " -i %s", standalone->key);
    g_strchug(text->str);
    return g_string_free(text, text->len == 0);
}

void mpi_add_standalone_program(GPtrArray *argv, char **program)
{
    bool misread = false;
    for (char **word = program; *word; word++)
        misread |= !**word || word_matches(*word, ": -*mca -am --am -tune --tune \"* *\" *;");
    if (!misread) {
        argv_add_all(argv, program);
        return;
    }
    g_autofree char *text = argv_to_shell(program);
    argv_add(argv, "sh", "-c", NULL);
    argv_add_printf(argv, "exec %s", text);
}
