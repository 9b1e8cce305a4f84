#include "launcher/job/runtime.h"

#include "base/argv.h"
#include "launcher/job/ranks.h"
#include "launcher/view/console.h"

typedef struct {
    Runtime *runtime;
    const LaunchHost *host;
    char **environment;
    ProcessOutput output;
    Helper *agent; /* lives as long as the daemon, as ssh would */
    char **argv;   /* of the daemon, as the agent asked */
    bool has_ended;
} Site;

typedef struct {
    Site *site;
    Helper *helper;
    const Rank *rank; /* NULL unless it stands in for one */
} Caller;

struct Runtime {
    Launch *launch;
    const Mpi *mpi;
    const MpiJob *request;
    Site *sites;
    GPtrArray *callers;
};

static void on_process_news(void *owner)
{
    Site *site = owner;
    const Stream *process = site->output.process;
    process_output_advance(&site->output);
    if (site->has_ended || (!process->exited && !process->ended))
        return;
    site->has_ended = true;
    launch_post(site->runtime->launch,
                (Event){process->exited ? EVENT_DAEMON_EXITED : EVENT_HELPER_LOST, site->host->id,
                        .number = process->wait_status});
}

static GString *name_hosts(void *owner, const GString *text)
{
    const Plan *plan = ((const Launch *)owner)->plan;
    return mpi_name_hosts(plan->mode.mpi, &plan->job, text);
}

void runtime_name_hosts(Launch *launch, Destination *destination)
{
    destination->edit = name_hosts;
    destination->owner = launch;
}

static void start_process(Site *site, char **argv)
{
    const Runtime *runtime = site->runtime;
    const LaunchHost *host = site->host;
    Helper *helper = host->connection->job_helper;
    char **environment = runtime->mpi->daemon_environment(
        runtime->mpi, runtime->request, host->position, g_strdupv(host->facts->environment));
    environment = g_environ_setenv(environment, NODE_PROGRAM_VARIABLE, helper->program, TRUE);
    site->environment =
        g_environ_setenv(environment, NODE_FOLDER_VARIABLE, helper->job_folder, TRUE);
    /* It holds a few descriptors for each host and rank, and is slow to close an unlimited number.
     */
    unsigned long open_files =
        1024 + 8UL * (runtime->request->host_count + runtime->request->rank_count);

    g_autofree char *text = argv_to_shell(argv);
    console_trace("%s runs: %s", host->name, text);
    Stream *process = helper_spawn(
        helper, &(Spawn){argv, site->environment, host->facts->workdir, 0, open_files});
    process_output_start(&site->output, process);
    g_autofree char *tag = host->position
                               ? g_strdup_printf("[%s on %s] ", runtime->mpi->daemon, host->name)
                               : g_strdup("");
    destination_show(&site->output.out, sink_stdout(), &(LineStyle){tag});
    /* Open MPI says this when its agent was quick to start, and has set its own group. */
    destination_show(&site->output.err, sink_stderr(),
                     &(LineStyle){tag, .noise = "Warning: setpgid("});
    runtime_name_hosts(runtime->launch, &site->output.out);
    runtime_name_hosts(runtime->launch, &site->output.err);
    stream_watch(process, on_process_news, site);
    on_process_news(site);
}

void runtime_start_daemon(Runtime *runtime, const LaunchHost *host)
{
    start_process(&runtime->sites[host->position], runtime->sites[host->position].argv);
}

void runtime_report_daemon_exit(const Runtime *runtime, const LaunchHost *host)
{
    const Site *site = &runtime->sites[host->position];
    helper_tell(site->agent, WIRE_RELEASE, (unsigned char)stream_status(site->output.process));
}

static bool answer_agent(const Caller *caller)
{
    Runtime *runtime = caller->site->runtime;
    unsigned position = 0;
    g_auto(GStrv) argv = runtime->mpi->daemon_command(runtime->mpi, runtime->request,
                                                      caller->helper->arguments, &position);
    Site *site = &runtime->sites[position];
    if (!argv || site->agent || caller->site != runtime->sites)
        return false;
    site->agent = caller->helper;
    site->argv = g_steal_pointer(&argv);
    launch_post(runtime->launch, (Event){EVENT_DAEMON_WANTED, site->host->id});
    return true;
}

static bool answer_rank(Caller *caller)
{
    Launch *launch = caller->site->runtime->launch;
    const char *text =
        g_environ_getenv(caller->helper->environment, caller->site->runtime->mpi->rank_variable);
    guint64 number = 0;
    if (!text || !caller->site->environment ||
        !g_ascii_string_to_unsigned(text, 10, 0, launch->rank_count - 1, &number, NULL) ||
        launch->ranks[number].host)
        return false;
    caller->rank = &launch->ranks[number];
    rank_place(&launch->ranks[number], caller->site->host, caller->helper);
    return true;
}

static void on_caller_change(void *owner)
{
    Caller *caller = owner;
    Launch *launch = caller->site->runtime->launch;
    Helper *helper = caller->helper;
    if (helper->has_stop_notice) {
        helper->has_stop_notice = false;
        launch_post(launch, (Event){EVENT_RANK_SIGNALLED, caller->site->host->id});
        return;
    }
    /* Once a rank has started, its own stream tells of this. */
    if (helper->state == HELPER_LOST && caller->rank && !caller->rank->output.process)
        launch_post(launch, (Event){EVENT_HELPER_LOST, caller->site->host->id});
    if (helper->state != HELPER_READY || !job_is_healthy(launch->job) ||
        (helper->arguments[0] ? answer_agent(caller) : answer_rank(caller)))
        return;
    console_say("mpirun on %s started a process that is not part of the job",
                caller->site->host->name);
    helper_tell(helper, WIRE_RELEASE, 1);
}

static void on_call(void *owner, Stream *connection)
{
    Caller *caller = g_new(Caller, 1);
    *caller = (Caller){owner, helper_new(connection)};
    caller->helper->on_change = on_caller_change;
    caller->helper->owner = caller;
    g_ptr_array_add(caller->site->runtime->callers, caller);
}

static void free_caller(void *data)
{
    Caller *caller = data;
    helper_free(caller->helper);
    g_free(caller);
}

Runtime *runtime_start(Launch *launch)
{
    const MpiJob *request = &launch->plan->job;
    Runtime *runtime = g_new(Runtime, 1);
    *runtime = (Runtime){launch, launch->plan->mode.mpi, request, g_new0(Site, request->host_count),
                         g_ptr_array_new_with_free_func(free_caller)};
    for (unsigned i = 0; i < request->host_count; i++) {
        const LaunchHost *host = &launch->hosts[i];
        runtime->sites[i] = (Site){runtime, host};
        host->connection->job_helper->callers->on_accept = on_call;
        host->connection->job_helper->callers->owner = &runtime->sites[i];
    }
    start_process(runtime->sites, launch->plan->mpirun);
    return runtime;
}

void runtime_free(Runtime *runtime)
{
    if (!runtime)
        return;
    for (Site *site = runtime->sites; site < runtime->sites + runtime->request->host_count;
         site++) {
        site->host->connection->job_helper->callers->on_accept = NULL;
        g_strfreev(site->argv);
        process_output_clear(&site->output);
        g_strfreev(site->environment);
    }
    g_ptr_array_unref(runtime->callers);
    g_free(runtime->sites);
    g_free(runtime);
}

const ProcessOutput *runtime_output(const Runtime *runtime, const LaunchHost *host)
{
    return &runtime->sites[host->position].output;
}

char **runtime_add_variables(const Runtime *runtime, const Rank *rank, char **environment)
{
    const Placement *placement =
        &g_array_index(runtime->launch->placements, Placement, rank->number);
    environment =
        runtime->mpi->rank_environment(runtime->mpi, runtime->request, placement, environment);
    return variables_add_from_mpirun(environment, runtime->sites[placement->host].environment,
                                     rank->stand_in->environment);
}

void runtime_advance(Runtime *runtime)
{
    for (unsigned i = 0; runtime && i < runtime->request->host_count; i++)
        process_output_advance(&runtime->sites[i].output);
}

void runtime_mute(Runtime *runtime)
{
    for (unsigned i = 0; runtime && i < runtime->request->host_count; i++) {
        destination_hide(&runtime->sites[i].output.out);
        destination_hide(&runtime->sites[i].output.err);
    }
}
