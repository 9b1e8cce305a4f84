/* gpurun: checks a cluster over SSH, and launches a job on it. */
#include "launcher/commands/commands.h"
#include "launcher/commands/interruption.h"
#include "launcher/connect/reach.h"
#include "launcher/loop/signals.h"
#include "launcher/output/console.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* After a signal, a reader that takes nothing must not keep gpurun alive. */
#define LAST_OUTPUT_SECONDS 3

typedef struct {
    char **argv;
    Settings *settings;
    int status;
} Invocation;

static int obey(const Settings *settings)
{
    if (settings->help) {
        g_autofree char *help = settings_help(settings->subcommand);
        console_print(sink_stdout(), "%s", help);
        return 0;
    }
    if (settings->version) {
        console_print(sink_stdout(), "gpurun %s\n", GPURUN_VERSION);
        return 0;
    }
    if (settings->list_checks)
        return command_list_checks();
    console_set_verbose(settings->verbose);
    for (unsigned i = 0; i < settings->notices->len; i++)
        console_say("%s", (char *)settings->notices->pdata[i]);
    if (settings->check_build)
        return command_check_build(settings);
    switch (settings->subcommand) {
    case SUBCOMMAND_BENCH:
        return command_bench(settings);
    case SUBCOMMAND_HOSTS:
        return command_hosts(settings);
    case SUBCOMMAND_PS:
    case SUBCOMMAND_STOP:
        return command_jobs(settings);
    case SUBCOMMAND_CHECK:
        return command_check(settings);
    case SUBCOMMAND_LINKS:
        return command_links(settings);
    default:
        return command_run(settings);
    }
}

static void run(void *data)
{
    Invocation *invocation = data;
    g_autoptr(GError) error = NULL;
    invocation->settings = settings_load(invocation->argv, &error);
    if (error)
        console_say("%s", error->message);
    else
        settings_conceal_values(invocation->settings, invocation->argv);
    interruption_watch(NULL);
    signals_catch();
    invocation->status = error ? STATUS_USAGE : obey(invocation->settings);
    sinks_drain(signals_asked_to_stop() ? deadline_after(LAST_OUTPUT_SECONDS) : DEADLINE_NEVER);
}

/* Otherwise a socket could take the place of stdout. */
static void fill_closed_standard_streams(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && errno == EBADF)
            open("/dev/null", O_RDWR);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    fill_closed_standard_streams();
    reach_raise_open_file_limit();
    Invocation invocation = {argv};
    if (!tasks_run(run, &invocation))
        _exit(invocation.status);
    settings_free(invocation.settings);
    return invocation.status;
}
