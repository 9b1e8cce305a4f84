#include "launcher/connect/bootstrap.h"

#include "hostfile/text.h"
#include "launcher/link/shipment.h"
#include "launcher/report/printable.h"
#include "mpi-glue/argv.h"

#include <string.h>
#include <sys/utsname.h>

#define READY "gpurun-node: ready"
#define SEND "gpurun-node: send "

/* For csh and fish, it is one line with no single quote, backslash or exclamation mark. A launch
 * that finds the helper in the home folder starts no other program. */
static const char script[] =
    "n=%s; "
    "ours() { [ -L \"$d\" ] && return 1; [ -d \"$d\" ] && [ -O \"$d\" ]; }; "
    "there() { [ -x \"$d/$n\" ] && [ -s \"$d/$n\" ]; }; "
    "run() { ours && there && echo && echo " READY " && exec \"$d/$n\" \"$@\"; }; "
    "h=${XDG_CACHE_HOME:-$HOME/.cache}/gpurun; d=$h; run \"$@\"; "
    "u=gpurun-$(id -u); "
    "for d in /tmp/$u /var/tmp/$u /dev/shm/$u; do run \"$@\"; done; "
    "for d in \"$h\" /tmp/$u /var/tmp/$u /dev/shm/$u; do "
    "t=$d/$n.%08x; "
    /* The test for execution fails on a noexec mount. */
    "if { mkdir -p -m 700 \"$d\" && ours && true >\"$t\" && chmod 700 \"$t\" && [ -x \"$t\" ]; } "
    "2>/dev/null; then "
    "echo; echo " SEND "$(uname -m); "
    /* On a full disk the rest must still be read, so that the next folder gets a fresh start. */
    "head -c %zu | { cat >\"$t\"; cat >/dev/null; }; "
    /* In a shared home, a rename would pull the file from under a host that is running it. */
    "[ $(wc -c <\"$t\") -eq %zu ] && { ln \"$t\" \"$d/$n\" 2>/dev/null || there || "
    "mv -f \"$t\" \"$d/$n\"; }; "
    "fi; ours && rm -f \"$t\"; run \"$@\"; done; "
    "echo none of \"$h\", /tmp, /var/tmp and /dev/shm can hold a program >&2; exit 1";

char **bootstrap_argv(char **arguments)
{
    const Shipment *node = shipment_get(SHIPMENT_NODE, NULL);
    GPtrArray *argv = g_ptr_array_new();
    g_ptr_array_add(argv, g_strdup("/bin/sh"));
    g_ptr_array_add(argv, g_strdup("-c"));
    g_ptr_array_add(argv, g_strdup_printf(script, node->remote_name, g_random_int(), node->length,
                                          node->length));
    g_ptr_array_add(argv, g_strdup("sh"));
    for (; *arguments; arguments++)
        g_ptr_array_add(argv, g_strdup(*arguments));
    g_ptr_array_add(argv, NULL);
    return (char **)g_ptr_array_free(argv, FALSE);
}

char *bootstrap_command(char **arguments)
{
    g_auto(GStrv) argv = bootstrap_argv(arguments);
    g_autofree char *line = argv_to_shell(argv);
    return g_strconcat("exec ", line, NULL);
}

double bootstrap_timeout(const Settings *settings)
{
    return MIN(settings->ssh_timeout, settings->start_timeout);
}

static bool send_node(Stream *shell, const char *their_cpu, GError **error)
{
    struct utsname ours;
    uname(&ours);
    if (*their_cpu && !g_str_equal(their_cpu, ours.machine))
        return input_error(error, "its CPU is %.20s, but this gpurun is built for %s", their_cpu,
                           ours.machine);
    const Shipment *node = shipment_get(SHIPMENT_NODE, NULL);
    stream_write(shell, node->bytes, node->length);
    return true;
}

static char *take_line(Stream *shell)
{
    const GString *output = shell->output;
    const char *end = memchr(output->str, '\n', output->len);
    if (!end)
        return NULL;
    char *line = g_strndup(output->str, end - output->str);
    stream_consume(shell, shell->output, (size_t)(end - output->str) + 1);
    return line;
}

bool bootstrap_converse(Stream *shell, const Settings *settings, GError **error)
{
    enum {
        MAX_NOISE = 1 << 20,
        FOLDERS = 4,
    };
    double timeout = bootstrap_timeout(settings);
    Deadline deadline = deadline_after(timeout);
    g_autoptr(GString) noise = g_string_new(NULL);
    for (unsigned copies = 0; noise->len + shell->output->len < MAX_NOISE;) {
        g_autofree char *line = take_line(shell);
        if (!line && (shell->ended || !task_wait(&shell->change, deadline)))
            break;
        if (!line)
            continue;
        if (g_str_equal(line, READY))
            return true;
        if (!g_str_has_prefix(line, SEND) || ++copies > FOLDERS) {
            g_string_append_printf(noise, "%s\n", line);
            continue;
        }
        if (!send_node(shell, line + strlen(SEND), error))
            return false;
        deadline = deadline_after(timeout = settings->start_timeout);
    }
    g_string_append(noise, shell->output->str);
    g_autofree char *tail = printable_tail(noise->str, 3);
    g_autofree char *cause =
        shell->ended ? g_strdup("the shell ended first")
                     : g_strdup_printf("the shell had not started it after %g s", timeout);
    return input_error(error, "%s%s%s", cause, *tail ? ", and printed:\n" : "", tail);
}
