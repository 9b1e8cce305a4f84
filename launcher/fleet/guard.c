#include "launcher/fleet/guard.h"

#include "base/argv.h"
#include "base/process.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct Guard {
    GPid shell;
    int input; /* its stdin, which ends when gpurun does */
};

/* The script comes on stdin, so that `pkill -f gpurun` finds nothing in the command line. */
static Guard *start(const char *before, const GPtrArray *commands, const char *after)
{
    int ends[2];
    if (commands->len == 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    g_autoptr(GString) script = g_string_new(before);
    for (unsigned i = 0; i < commands->len; i++) {
        g_autofree char *command = argv_to_shell(commands->pdata[i]);
        g_string_append_printf(script, "%s &\n", command);
    }
    g_string_append(script, after);

    Guard *guard = g_new(Guard, 1);
    *guard = (Guard){.input = ends[0]};
    bool started = process_start((char *[]){"/bin/sh", NULL}, NULL,
                                 G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                                     G_SPAWN_STDERR_TO_DEV_NULL,
                                 NULL, NULL, &guard->shell, ends[1], -1, -1, NULL);
    close(ends[1]);
    if (started &&
        send(guard->input, script->str, script->len, MSG_NOSIGNAL) == (ssize_t)script->len)
        return guard;
    guard_cancel(guard);
    return NULL;
}

Guard *guard_run_at_death(const GPtrArray *commands)
{
    return start("{ read -r _\n", commands, "wait; }\n");
}

Guard *guard_repeat_until_death(const GPtrArray *commands, double seconds)
{
    g_autofree char *after =
        g_strdup_printf("sleep %.2f; done & read -r _; kill -KILL 0; }\n", seconds);
    return start("{ while :; do\n", commands, after);
}

void guard_cancel(Guard *guard)
{
    if (!guard)
        return;
    if (guard->shell > 0) {
        kill(-guard->shell, SIGKILL);
        waitpid(guard->shell, NULL, 0);
    }
    close(guard->input);
    g_free(guard);
}
