#include "launcher/fleet/bootstrap.h"

#include "base/argv.h"
#include "base/printable.h"
#include "launcher/fleet/shipment.h"
#include "launcher/node/wire.h"

#include <string.h>
#include <sys/utsname.h>

enum {
    MAX_NOISE = 1 << 20
};

#define OURS "gpurun-node: "
#define READY OURS "ready"
#define SEND OURS "send"
#define OTHER_CPU OURS "cpu "

G_DEFINE_QUARK(bootstrap, bootstrap_error)

/* For csh and fish, it is one line with no single quote, backslash or exclamation mark. A launch
 * that finds the helper in the home folder starts only uname besides. Its variables have odd names,
 * since the job inherits any that the login has exported. */
static const char script[] =
    /* A login can hand bash its options, and can leave the usual tools off the PATH. */
    "set +Ceu; _path=$PATH; PATH=$PATH:/usr/bin:/bin; _name=%s; _built=%s; _version=\"%s\"; "
    "start() { _node=$1; shift; echo && echo " READY " && PATH=$_path && "
    "exec \"$_node\" \"$@\"; }; "
    /* This comes first, because a shared home may hold the copy for another host's CPU. */
    "_cpu=$(uname -m); [ \"${_cpu:-$_built}\" = $_built ] || { "
    "_places=$PATH:/usr/local/bin:$HOME/.local/bin; IFS=:; for _dir in $_places; do "
    "_node=$_dir/" SHIPMENT_NODE "; [ -x \"$_node\" ] || continue; "
    "_says=$(\"$_node\" --version </dev/null 2>/dev/null); "
    "[ \"$_says\" = \"$_version\" ] && start \"$_node\" \"$@\"; "
    "_unfit=${_unfit:-$_node is ${_says:-too old or for another CPU}}; done; "
    "echo; echo \"" OTHER_CPU "$_cpu $_unfit\"; exit 1; }; "
    "ours() { [ -L \"$_dir\" ] && return 1; [ -d \"$_dir\" ] && [ -O \"$_dir\" ]; }; "
    "there() { [ -x \"$_dir/$_name\" ] && [ -s \"$_dir/$_name\" ]; }; "
    "run() { ours && there && start \"$_dir/$_name\" \"$@\"; }; "
    "_home=${XDG_CACHE_HOME:-$HOME/.cache}/gpurun; _dir=$_home; run \"$@\"; "
    "_own=gpurun-$(id -u); "
    "for _dir in /tmp/$_own /var/tmp/$_own /dev/shm/$_own; do run \"$@\"; done; "
    "for _dir in \"$_home\" /tmp/$_own /var/tmp/$_own /dev/shm/$_own; do "
    "_new=$_dir/$_name.%08x; "
    /* An empty program runs wherever a real one may. BusyBox's `test -x` overlooks noexec. */
    "if { mkdir -p -m 700 \"$_dir\" && ours && true >\"$_new\" && chmod 700 \"$_new\" && "
    "\"$_new\"; } 2>/dev/null; then "
    /* If gpurun has hung up, the echo ends the shell, and no file may be left then. */
    "rm -f \"$_new\"; echo; echo " SEND "; "
    /* On a full disk the rest must still be read, so that the next folder gets a fresh start. */
    "head -c %zu | { cat >\"$_new\"; cat >/dev/null; }; "
    "[ $(wc -c <\"$_new\") -eq %zu ] && chmod 700 \"$_new\" && "
    /* In a shared home, a rename would pull the file from under a host that is running it. */
    "{ ln \"$_new\" \"$_dir/$_name\" 2>/dev/null || there || "
    "mv -f \"$_new\" \"$_dir/$_name\"; }; "
    "fi; ours && rm -f \"$_new\" 2>/dev/null; run \"$@\"; done; "
    "echo none of \"$_home\", /tmp, /var/tmp and /dev/shm can hold a program >&2; exit 1";

char **bootstrap_argv(char **arguments)
{
    const Shipment *helper = shipment_get(SHIPMENT_NODE, NULL);
    struct utsname ours;
    uname(&ours);
    GPtrArray *argv = argv_new();
    argv_add(argv, "/bin/sh", "-c", NULL);
    argv_add_printf(argv, script, helper->remote_name, ours.machine, wire_version, g_random_int(),
                    helper->length, helper->length);
    argv_add(argv, "sh", NULL);
    argv_add_all(argv, arguments);
    return argv_finish(argv);
}

char *bootstrap_command(char **arguments)
{
    g_auto(GStrv) argv = bootstrap_argv(arguments);
    g_autofree char *line = argv_to_shell(argv);
    return g_strconcat("exec ", line, NULL);
}

double bootstrap_timeout(const JobSpec *spec)
{
    return MIN(spec->ssh_timeout, spec->start_timeout);
}

/* The script has named the CPU, and then the first installed helper that would not do, if any. */
static void explain_other_cpu(const char *answer, GError **error)
{
    struct utsname ours;
    uname(&ours);
    g_autofree char *cpu = printable_tail(answer, 1);
    char *unfit = strchr(cpu, ' ');
    if (unfit)
        *unfit++ = '\0';
    g_set_error(error, BOOTSTRAP_ERROR, BOOTSTRAP_OTHER_CPU,
                "its CPU is %.20s, but this gpurun is built for %s\n"
                "it needs its own %s, but %s",
                cpu, ours.machine, wire_version,
                unfit && *unfit ? unfit : "has none on its PATH or in ~/.local/bin");
}

/* Takes whole lines up to the first that the script may have printed, and returns that one. */
static char *take_line(Stream *shell, GString *noise)
{
    const GString *output = shell->output;
    size_t taken = 0;
    char *ours = NULL;
    for (const char *end; !ours && (end = memchr(output->str + taken, '\n', output->len - taken));
         taken = (size_t)(end - output->str) + 1) {
        const char *line = output->str + taken;
        if (strncmp(line, OURS, strlen(OURS)) == 0)
            ours = g_strndup(line, end - line);
        else
            g_string_append_len(noise, line, end + 1 - line);
    }
    if (taken > 0)
        stream_consume(shell, shell->output, taken);
    return ours;
}

static void explain_no_start(const Stream *shell, const GString *noise, double timeout,
                             GError **error)
{
    g_autofree char *late = g_strdup_printf("the shell had not started it after %g s", timeout);
    const char *cause = noise->len >= MAX_NOISE ? "the login printed over 1 MiB"
                        : shell->ended          ? "the shell ended first"
                                                : late;
    g_autofree char *tail = printable_tail(noise->str, 3);
    g_set_error(error, BOOTSTRAP_ERROR, BOOTSTRAP_NO_START, "%s%s%s", cause,
                *tail ? "; its last words:\n" : "", tail);
}

bool bootstrap_converse(Stream *shell, const JobSpec *spec, GError **error)
{
    enum {
        FOLDERS = 4,
    };
    double timeout = bootstrap_timeout(spec);
    Deadline deadline = deadline_after(timeout);
    g_autoptr(GString) noise = g_string_new(NULL);
    for (unsigned copies = 0; noise->len + shell->output->len < MAX_NOISE;) {
        g_autofree char *line = take_line(shell, noise);
        if (!line && (shell->ended || !task_wait(&shell->change, deadline)))
            break;
        if (!line)
            continue;
        if (g_str_equal(line, READY))
            return true;
        if (g_str_has_prefix(line, OTHER_CPU)) {
            explain_other_cpu(line + strlen(OTHER_CPU), error);
            return false;
        }
        if (!g_str_equal(line, SEND) || ++copies > FOLDERS) {
            g_string_append_printf(noise, "%s\n", line);
            continue;
        }
        deadline = deadline_after(timeout = spec->start_timeout);
        const Shipment *helper = shipment_get(SHIPMENT_NODE, NULL);
        stream_write_paced(shell, helper->bytes, helper->length, deadline);
    }
    g_string_append_len(noise, shell->output->str, (gssize)shell->output->len);
    explain_no_start(shell, noise, timeout, error);
    return false;
}
