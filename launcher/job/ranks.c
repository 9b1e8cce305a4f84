#include "launcher/job/ranks.h"

#include "launcher/job/input.h"
#include "launcher/job/rendezvous.h"
#include "launcher/job/runtime.h"
#include "mpi-glue/cuda.h"

#include <sys/wait.h>

void ranks_make(Job *job)
{
    job->rank_count = job->plan->job.rank_count;
    job->ranks = g_new(Rank, job->rank_count);
    for (unsigned i = 0; i < job->rank_count; i++)
        job->ranks[i] = (Rank){job, i};
}

void ranks_free(Job *job)
{
    for (unsigned i = 0; i < job->rank_count; i++) {
        transcript_clear(&job->ranks[i].transcript);
        g_free(job->ranks[i].gpu);
    }
    g_free(job->ranks);
    g_clear_pointer(&job->seats, g_array_unref);
}

void rank_place(Rank *rank, Member *member, Helper *stand_in)
{
    rank->member = member;
    rank->stand_in = stand_in;
    if (++rank->job->placed_count == rank->job->rank_count)
        g_cond_broadcast(&rank->job->change);
}

void ranks_seat(Job *job)
{
    g_autofree unsigned *hosts = g_new(unsigned, job->rank_count);
    for (unsigned i = 0; i < job->rank_count; i++)
        hosts[i] = job->ranks[i].member->index;
    job->seats = placement_seat(hosts, job->rank_count, job->plan->job.host_count);
}

Helper *rank_helper(const Rank *rank)
{
    return rank->stand_in ? rank->stand_in : rank->member->connection.job_helper;
}

bool rank_is_running(const Rank *rank)
{
    return rank->transcript.process && !rank->has_ended;
}

static char **environment_of(const Rank *rank)
{
    const Job *job = rank->job;
    const Member *member = rank->member;
    const Mode *mode = &job->plan->mode;
    char **environment = g_strdupv(member->facts->environment);
    if (job->listener)
        environment =
            g_environ_setenv(environment, job->listener->variable, member->interfaces, TRUE);
    if (job->rank_count > 1)
        environment =
            program_forbid_other_mpis(environment, mode->mpi ? mode->mpi->family : MPI_FAMILY_NONE);
    /* Every host that has a rank has a local rank 0. */
    const Seat *seats = &g_array_index(job->seats, Seat, 0);
    RankPlace place = {
        .rank = rank->number,
        .rank_count = job->rank_count,
        .seat = seats[rank->number],
        .host_count = seats[0].cross_size,
        .host = member->name,
        .interfaces = member->interfaces,
        .gpus = member->connection.host->gpus,
        .ranks_per_gpu = job->spec->ranks_per_gpu,
        .gpu_count = member->facts->gpu_count,
        .gloo = mode->gloo,
        .under_mpirun = mode->mpi,
        .attempt = job->attempt,
    };
    rendezvous_describe(job->rendezvous, &place);
    environment = variables_place_rank(environment, &place, &job->spec->forwarding);
    /* Last, so that what --mpi-args sets wins. */
    return mode->mpi ? runtime_add_variables(job->runtime, rank, environment) : environment;
}

/* Scripts take the visible GPU that has their local rank's number. */
static char *gpu_of(const Rank *rank, char **environment)
{
    unsigned local_rank = g_array_index(rank->job->seats, Seat, rank->number).local_rank;
    const char *visible = g_environ_getenv(environment, "CUDA_VISIBLE_DEVICES");
    if (!visible)
        return facts_tool(rank->member->facts, "nvidia-smi") ? g_strdup_printf("%u", local_rank)
                                                             : NULL;
    g_auto(GStrv) gpus = g_strsplit(visible, ",", -1);
    return cuda_hides_every_gpu(visible) ? NULL : g_strdup(gpus[local_rank % g_strv_length(gpus)]);
}

static void record_end(Rank *rank)
{
    Job *job = rank->job;
    const Stream *process = rank->transcript.process;
    rank->has_ended = true;
    job->running_count--;
    Casualty casualty = {CASUALTY_RANK, rank->member->index, rank->number, process->wait_status,
                         rank->transcript.last_words};
    if (!process->exited && process->failure == STREAM_LOST) {
        casualty.kind = CASUALTY_HELPER;
    } else if (!process->exited) {
        g_string_append_printf(rank->transcript.last_words, "gpurun: cannot start a process: %s",
                               g_strerror(process->failure));
        casualty.wait_status = W_EXITCODE(126, 0);
    }
    if (casualty.kind == CASUALTY_HELPER || casualty.wait_status != 0) {
        job_record(job, casualty);
        return;
    }
    if (!job->first_to_succeed && !job->is_stopping)
        job->first_to_succeed = rank;
    if (rank->stand_in && job_is_healthy(job))
        helper_tell(rank->stand_in, WIRE_RELEASE, 0);
}

static void on_news(void *owner)
{
    Rank *rank = owner;
    const Stream *process = rank->transcript.process;
    transcript_advance(&rank->transcript);
    if (rank->number == 0)
        input_resume(rank->job->input);
    bool is_over = process->exited || process->ended;
    if (is_over || process->opened != rank->has_started)
        g_cond_broadcast(&rank->job->change);
    rank->has_started = process->opened;
    if (is_over && !rank->has_ended)
        record_end(rank);
}

static void start(Rank *rank)
{
    Job *job = rank->job;
    const Facts *facts = rank->member->facts;
    g_auto(GStrv) environment = environment_of(rank);
    rank->gpu = gpu_of(rank, environment);
    Spawn spawn = {facts->command,
                   environment,
                   facts->workdir,
                   SPAWN_TERMINAL | (rank->number == 0 ? SPAWN_INPUT : 0),
                   connection_home(&rank->member->connection)->open_file_limit,
                   transcript_terminal_size(&rank->transcript)};
    Stream *process = helper_spawn(rank_helper(rank), &spawn);
    transcript_start(&rank->transcript, process);
    if (rank->number == 0)
        job->input = input_start(process);
    job->running_count++;
    stream_watch(process, on_news, rank);
    on_news(rank);
}

void ranks_start(Job *job)
{
    for (unsigned i = 0; i < job->rank_count; i++)
        start(&job->ranks[i]);
}

void ranks_record_aborts(Job *job)
{
    for (const Rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        const GString *words = rank->transcript.last_words;
        int status = words ? culprit_abort_status(words->str) : 0;
        if (status)
            job_record(job, (Casualty){CASUALTY_RANK, rank->member->index, rank->number,
                                       W_EXITCODE(status, 0), words});
    }
}

void ranks_signal(const Job *job, int number)
{
    for (unsigned i = 0; i < job->rank_count; i++) {
        if (rank_is_running(&job->ranks[i]))
            helper_tell_about(job->ranks[i].transcript.process, WIRE_SIGNAL, (unsigned long)number);
    }
}

void ranks_sweep(const Job *job)
{
    const Helper *swept = NULL;
    for (unsigned i = 0; i < job->rank_count; i++) {
        const Rank *rank = &job->ranks[i];
        if (!rank->transcript.process || rank_helper(rank) == swept)
            continue;
        helper_tell(rank_helper(rank), WIRE_SWEEP, 0);
        swept = rank_helper(rank);
    }
}
