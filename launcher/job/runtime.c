#include "launcher/job/runtime.h"

#include "base/argv.h"
#include "launcher/job/ranks.h"
#include "launcher/view/console.h"

typedef struct {
    Runtime *runtime;
    Member *member;
    char **environment;
    Transcript transcript;
    Helper *agent; /* lives as long as the daemon, as ssh would */
    bool has_ended;
} Site;

typedef struct {
    Site *site;
    Helper *helper;
    bool is_rank;
} Caller;

struct Runtime {
    Job *job;
    const Mpi *mpi;
    const MpiJob *request;
    Site *sites;
    GPtrArray *callers;
};

/* A daemon whose own ranks are done may leave early; mpirun may not. */
static bool is_still_needed(const Site *site)
{
    const Job *job = site->runtime->job;
    bool is_mpirun = site->member->index == 0;
    for (const Rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        if (!rank->has_ended && (is_mpirun || rank->member == site->member))
            return true;
    }
    return false;
}

static void record_end(Site *site)
{
    Job *job = site->runtime->job;
    const Stream *process = site->transcript.process;
    site->has_ended = true;
    if (site->agent && job_is_healthy(job))
        helper_tell(site->agent, WIRE_RELEASE, (unsigned char)stream_status(process));
    if (stream_status(process) != 0 || is_still_needed(site))
        job_record(job, (Casualty){process->exited ? CASUALTY_RUNTIME : CASUALTY_HELPER,
                                   site->member->index, 0, process->wait_status,
                                   site->transcript.last_words});
}

static void on_process_news(void *owner)
{
    Site *site = owner;
    const Stream *process = site->transcript.process;
    transcript_advance(&site->transcript);
    if (!process->exited && !process->ended)
        return;
    if (!site->has_ended)
        record_end(site);
    g_cond_broadcast(&site->runtime->job->change);
}

static void start_process(Site *site, char **argv)
{
    const Runtime *runtime = site->runtime;
    const Member *member = site->member;
    Helper *helper = member->connection.job_helper;
    char **environment = runtime->mpi->daemon_environment(
        runtime->mpi, runtime->request, member->index, g_strdupv(member->facts->environment));
    environment = g_environ_setenv(environment, NODE_PROGRAM_VARIABLE, helper->program, TRUE);
    site->environment =
        g_environ_setenv(environment, NODE_FOLDER_VARIABLE, helper->job_folder, TRUE);
    /* It holds a few descriptors for each host and rank, and is slow to close an unlimited number.
     */
    unsigned long open_files =
        1024 + 8UL * (runtime->request->host_count + runtime->request->rank_count);

    g_autofree char *text = argv_to_shell(argv);
    console_trace("%s runs: %s", member->name, text);
    Stream *process = helper_spawn(
        helper, &(Spawn){argv, site->environment, member->facts->workdir, 0, open_files});
    transcript_start(&site->transcript, process);
    g_autofree char *tag = member->index
                               ? g_strdup_printf("[%s on %s] ", runtime->mpi->daemon, member->name)
                               : g_strdup("");
    track_show(&site->transcript.output, sink_stdout(), &(LineStyle){tag});
    /* Open MPI says this when its agent was quick to start, and has set its own group. */
    track_show(&site->transcript.errors, sink_stderr(),
               &(LineStyle){tag, .noise = "Warning: setpgid("});
    stream_watch(process, on_process_news, site);
    on_process_news(site);
}

static bool answer_agent(const Caller *caller)
{
    Runtime *runtime = caller->site->runtime;
    unsigned host = 0;
    g_auto(GStrv) argv = runtime->mpi->daemon_command(runtime->mpi, runtime->request,
                                                      caller->helper->arguments, &host);
    if (!argv || runtime->sites[host].transcript.process || caller->site != runtime->sites)
        return false;
    runtime->sites[host].agent = caller->helper;
    start_process(&runtime->sites[host], argv);
    return true;
}

static bool answer_rank(Caller *caller)
{
    Job *job = caller->site->runtime->job;
    const char *text =
        g_environ_getenv(caller->helper->environment, caller->site->runtime->mpi->rank_variable);
    guint64 number = 0;
    if (!text || !caller->site->environment ||
        !g_ascii_string_to_unsigned(text, 10, 0, job->rank_count - 1, &number, NULL) ||
        job->ranks[number].member)
        return false;
    caller->is_rank = true;
    rank_place(&job->ranks[number], caller->site->member, caller->helper);
    return true;
}

static void on_caller_change(void *owner)
{
    Caller *caller = owner;
    Job *job = caller->site->runtime->job;
    Helper *helper = caller->helper;
    if (helper->was_dismissed) {
        helper->was_dismissed = false;
        job_record(job, (Casualty){CASUALTY_DISMISSAL, caller->site->member->index});
        return;
    }
    /* Once a rank has started, its own stream tells of this. */
    if (helper->state == HELPER_LOST && caller->is_rank && !job->seats)
        job_record(job, (Casualty){CASUALTY_HELPER, caller->site->member->index});
    if (helper->state != HELPER_READY || !job_is_healthy(job) ||
        (helper->arguments[0] ? answer_agent(caller) : answer_rank(caller)))
        return;
    console_say("mpirun on %s started a process that is not part of the job",
                caller->site->member->name);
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

Runtime *runtime_start(Job *job)
{
    const MpiJob *request = &job->plan->job;
    Runtime *runtime = g_new(Runtime, 1);
    *runtime = (Runtime){job, job->plan->mode.mpi, request, g_new0(Site, request->host_count),
                         g_ptr_array_new_with_free_func(free_caller)};
    for (unsigned i = 0; i < request->host_count; i++) {
        Member *member = cluster_member(job->cluster, i);
        runtime->sites[i] = (Site){runtime, member};
        member->connection.job_helper->callers->on_accept = on_call;
        member->connection.job_helper->callers->owner = &runtime->sites[i];
    }
    start_process(runtime->sites, job->plan->mpirun);
    return runtime;
}

void runtime_free(Runtime *runtime)
{
    if (!runtime)
        return;
    for (Site *site = runtime->sites; site < runtime->sites + runtime->request->host_count;
         site++) {
        site->member->connection.job_helper->callers->on_accept = NULL;
        transcript_clear(&site->transcript);
        g_strfreev(site->environment);
    }
    g_ptr_array_unref(runtime->callers);
    g_free(runtime->sites);
    g_free(runtime);
}

const Stream *runtime_process(const Runtime *runtime, unsigned host)
{
    return runtime->sites[host].transcript.process;
}

const char *runtime_last_words(const Runtime *runtime)
{
    return runtime->sites[0].transcript.last_words->str;
}

char **runtime_add_variables(const Runtime *runtime, const Rank *rank, char **environment)
{
    const Seat *seat = &g_array_index(runtime->job->seats, Seat, rank->number);
    environment = runtime->mpi->rank_environment(runtime->mpi, runtime->request, seat, environment);
    return variables_add_from_mpirun(environment, runtime->sites[seat->host].environment,
                                     rank->stand_in->environment);
}

void runtime_advance(Runtime *runtime)
{
    for (unsigned i = 0; runtime && i < runtime->request->host_count; i++)
        transcript_advance(&runtime->sites[i].transcript);
}

void runtime_mute(Runtime *runtime)
{
    for (unsigned i = 0; runtime && i < runtime->request->host_count; i++) {
        track_hide(&runtime->sites[i].transcript.output);
        track_hide(&runtime->sites[i].transcript.errors);
    }
}
