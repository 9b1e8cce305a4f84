/* Runs the job's state machine against a simulated world, in thousands of seeded orders of events.
 * News from one host keeps its order, as on a real connection. All else is shuffled by delays. */
#include "launcher/job/machine.h"
#include "tests/unit/harness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define SECONDS(count) ((gint64)((count)*G_USEC_PER_SEC))
#define EXITED(status) W_EXITCODE(status, 0)
#define REQUIRE(condition) require(world, condition, #condition, __LINE__)

enum {
    SEEDS = 10000,
    MAX_HOSTS = 4,
    MAX_RANKS = 8,
    MAX_STEPS = 20000,
    HOST_TIMEOUT = 300,
    OWN_STATUS = 3,
};

typedef enum {
    FAULT_NONE,
    FAULT_RANK_RAISES,
    FAULT_RANK_KILLED,
    FAULT_RANK_ABORTS,
    FAULT_DISK_FILLS,
    FAULT_DAEMON_KILLED,
    FAULT_HELPER_KILLED,
    FAULT_REBOOT,
    FAULT_HANG,
    FAULT_DAEMON_HANGS,
    FAULT_NO_PORT,
    FAULT_SIGNAL,
    FAULT_CANCEL,
    FAULTS,
} Fault;

typedef struct {
    HostId id;
    gint64 last_message;
    gint64 outage_begins, outage_ends;
    bool is_dead, has_daemon, has_full_disk, output_was_cut;
} SimHost;

typedef struct {
    SimHost *host;
    bool is_alive, has_succeeded, has_open_output, ignores_term, has_stray;
    bool output_arrived;
} SimRank;

typedef struct World World;
typedef struct Item Item;

/* Something that happens later. With a route, it waits for that host's link. */
struct Item {
    void (*happen)(World *world, const Item *item);
    SimHost *route;
    Event event;
    gint64 time;
};

struct World {
    unsigned seed;
    GRand *random;
    Job *job;
    GArray *agenda;
    gint64 now;
    Deadline timer;
    bool has_failed, has_exited;

    /* The rest is of one generation. */
    unsigned generation, host_count, rank_count, daemon_count, reported_count;
    SimHost hosts[MAX_HOSTS];
    SimRank ranks[MAX_RANKS];
    bool has_mpi, has_outage, has_started, is_buffering, was_killed, is_hung;
    bool mpirun_is_leaving, generation_is_over;
    Fault fault;
    unsigned target; /* the rank that the fault hits, or whose host it hits */
    gint64 struck_at, stopped_at, reader_returns;
    unsigned signal_count, inspections;
};

static unsigned landed[FAULTS];

static void require(World *world, bool holds, const char *condition, unsigned line)
{
    if (holds || world->has_failed)
        return;
    world->has_failed = true;
    fprintf(stderr, "seed %u, fault %d, cause %d, line %u: %s\n", world->seed, world->fault,
            world->job->generation.cause.kind, line, condition);
    CU_FAIL("an order of events broke a rule");
}

static unsigned below(World *world, unsigned limit)
{
    return (unsigned)g_rand_int_range(world->random, 0, (int)limit);
}

static bool one_in(World *world, unsigned count)
{
    return below(world, count) == 0;
}

static gint64 within(World *world, double seconds)
{
    return world->now + SECONDS(g_rand_double(world->random) * seconds);
}

static void plan(World *world, gint64 time, void (*happen)(World *, const Item *), Event event)
{
    event.generation = world->generation;
    g_array_append_vals(world->agenda, &(Item){happen, NULL, event, time}, 1);
}

static void transmit(World *world, SimHost *host, void (*happen)(World *, const Item *),
                     Event event)
{
    event.host = host->id;
    gint64 arrival = within(world, 0.04);
    host->last_message = MAX(host->last_message, arrival);
    if (host->is_dead)
        return;
    plan(world, host->last_message, happen, event);
    g_array_index(world->agenda, Item, world->agenda->len - 1).route = host;
}

static void step(World *world, Event event);

static void deliver(World *world, const Item *item)
{
    if (item->event.kind == EVENT_OUTPUT_ENDED)
        world->ranks[item->event.rank].output_arrived = true;
    world->inspections -= item->event.kind == EVENT_INSPECTED;
    step(world, item->event);
}

static void report(World *world, SimHost *host, Event event)
{
    transmit(world, host, deliver, event);
}

static SimHost *host_of(World *world, HostId id)
{
    SimHost *host = world->hosts;
    while (host->id != id)
        host++;
    return host;
}

/* Ranks */

static void close_output(World *world, unsigned number)
{
    SimRank *rank = &world->ranks[number];
    if (rank->has_open_output)
        report(world, rank->host, (Event){EVENT_OUTPUT_ENDED, .rank = number});
    rank->has_open_output = false;
}

static void exit_rank(World *world, const Item *item)
{
    unsigned number = item->event.rank;
    SimRank *rank = &world->ranks[number];
    if (!rank->is_alive || (world->is_hung && item->event.kind == EVENT_TIMER))
        return;
    rank->is_alive = false;
    rank->has_succeeded = item->event.number == 0;
    if (item->event.clues.has_text)
        report(world, rank->host,
               (Event){EVENT_RANK_CLUES, .rank = number, .clues = item->event.clues});
    report(world, rank->host, (Event){EVENT_RANK_EXITED, 0, number, item->event.number});
    if (!rank->has_stray)
        close_output(world, number);
}

static void plan_exit(World *world, unsigned rank, gint64 time, int wait_status, Clues clues)
{
    plan(world, time, exit_rank, (Event){EVENT_RANK_EXITED, 0, rank, wait_status, clues});
}

/* A rank that is held up by the reader counts as printing, and so does a stray. */
static void print(World *world, const Item *item)
{
    SimRank *rank = &world->ranks[item->event.rank];
    if (!rank->has_open_output || rank->host->is_dead || world->is_hung)
        return;
    report(world, rank->host, (Event){EVENT_OUTPUT});
    plan(world, within(world, 0.8), print, item->event);
}

static void start_rank(World *world, const Item *item)
{
    unsigned number = item->event.rank;
    SimRank *rank = &world->ranks[number];
    rank->is_alive = rank->has_open_output = !rank->host->is_dead;
    report(world, rank->host, (Event){EVENT_RANK_STARTED, .rank = number});
    print(world, item);
    gint64 done = MAX(within(world, 2) + SECONDS(4), world->reader_returns);
    plan(world, done, exit_rank, (Event){EVENT_TIMER, .rank = number});
}

static void save_checkpoint(World *world, const Item *item)
{
    REQUIRE(world->is_buffering || world->now >= world->reader_returns);
    exit_rank(world, item);
}

static void signal_rank(World *world, const Item *item)
{
    int number = item->event.number;
    if (number == SIGKILL)
        exit_rank(world, item);
    else if (number != SIGCONT && number != SIGUSR1 && !world->ranks[item->event.rank].ignores_term)
        plan(world, within(world, 1.5), save_checkpoint,
             (Event){EVENT_RANK_EXITED, 0, item->event.rank, one_in(world, 2) ? number : 0});
}

static void kill_rank(World *world, const Item *item)
{
    exit_rank(world, item);
    close_output(world, item->event.rank);
}

static void tell_ranks(World *world, void (*happen)(World *, const Item *), int number)
{
    for (unsigned i = 0; i < world->rank_count && world->has_started; i++)
        transmit(world, world->ranks[i].host, happen, (Event){EVENT_RANK_EXITED, 0, i, number});
}

/* MPI and the hosts */

static void exit_daemon(World *world, const Item *item)
{
    SimHost *host = host_of(world, item->event.host);
    if (host->has_daemon)
        report(world, host, (Event){EVENT_DAEMON_EXITED, .number = item->event.number});
    host->has_daemon = false;
}

static void end_mpi(World *world, int wait_status)
{
    for (unsigned i = 0; i < world->host_count && !world->mpirun_is_leaving; i++) {
        SimHost *host = &world->hosts[i];
        if (wait_status != 0 && world->has_started && one_in(world, 2))
            report(world, host, (Event){EVENT_RANK_SIGNALLED});
        plan(world, within(world, 0.5), exit_daemon,
             (Event){EVENT_DAEMON_EXITED, host->id, .number = i == 0 ? wait_status : 0});
    }
    world->mpirun_is_leaving = true;
}

static void start_daemon(World *world, const Item *item)
{
    SimHost *host = host_of(world, item->event.host);
    host->has_daemon = true;
    for (unsigned i = 1; i < world->host_count && host == world->hosts; i++)
        plan(world, within(world, 0.05), deliver, (Event){EVENT_DAEMON_WANTED, world->hosts[i].id});
    if (++world->daemon_count < world->host_count || world->fault == FAULT_DAEMON_HANGS)
        return;
    for (unsigned i = 0; i < world->rank_count; i++)
        report(world, world->ranks[i].host, (Event){EVENT_RANK_PLACED, .rank = i});
}

static void answer_ping(World *world, const Item *item)
{
    SimHost *host = host_of(world, item->event.host);
    report(world, host, (Event){EVENT_HOST_ANSWERED});
}

static void check_disks(World *world, const Item *item)
{
    for (unsigned i = 0; i < world->host_count; i++) {
        if (world->hosts[i].has_full_disk)
            step(world, (Event){EVENT_DISK_FULL, world->hosts[i].id});
    }
    deliver(world, item);
}

static void lose_host(World *world, const Item *item)
{
    deliver(world, item);
    for (unsigned i = 0; i < world->rank_count && world->has_started; i++) {
        if (world->ranks[i].host->id != item->event.host)
            continue;
        step(world, (Event){EVENT_RANK_LOST, .rank = i, .generation = item->event.generation});
        step(world, (Event){EVENT_OUTPUT_ENDED, .rank = i, .generation = item->event.generation});
    }
}

static void open_ports(World *world, const Item *item)
{
    report(world, host_of(world, item->event.host),
           (Event){world->fault == FAULT_NO_PORT ? EVENT_PORTS_REFUSED : EVENT_PORTS_OPENED});
}

/* The others notice that a peer has gone, often before gpurun hears of it. Some never do. */
static void lose_peer(World *world, bool mpi_notices)
{
    bool one_noticed = false;
    world->is_hung = true;
    for (unsigned i = 0; i < world->rank_count; i++) {
        if (i == world->target || !world->ranks[i].is_alive || (one_noticed && one_in(world, 3)))
            continue;
        one_noticed = true;
        plan_exit(world, i, within(world, 0.3), one_in(world, 4) ? SIGPIPE : EXITED(1),
                  (Clues){true, .lost_a_peer = true});
    }
    if (world->has_mpi && mpi_notices)
        end_mpi(world, EXITED(1));
}

static void reboot_host(World *world, SimHost *host)
{
    host->is_dead = true;
    for (unsigned i = 0; i < world->rank_count; i++)
        world->ranks[i].is_alive &= world->ranks[i].host != host;
    if (one_in(world, 2))
        plan(world, within(world, 0.1), deliver, (Event){EVENT_HOST_INTERRUPTED, host->id});
    /* A new login finds the helper gone, or none works until the timeout. */
    plan(world, one_in(world, 2) ? within(world, 5) : world->now + SECONDS(HOST_TIMEOUT), lose_host,
         (Event){EVENT_HOST_LOST, host->id});
    lose_peer(world, true);
}

static void send_signal(World *world, const Item *item)
{
    world->signal_count++;
    step(world, item->event);
}

static bool can_strike(const World *world)
{
    unsigned alive = 0;
    for (unsigned i = 0; i < world->rank_count; i++)
        alive += world->ranks[i].is_alive;
    bool is_any_time = world->fault == FAULT_REBOOT || world->fault == FAULT_SIGNAL ||
                       world->fault == FAULT_CANCEL;
    return alive == world->rank_count || (is_any_time && !world->has_started);
}

static void strike(World *world, const Item *item)
{
    unsigned target = world->target;
    SimHost *host = world->ranks[target].host;
    if (!can_strike(world) || world->stopped_at)
        return;
    world->struck_at = world->now;
    switch (world->fault) {
    case FAULT_RANK_RAISES:
        plan_exit(world, target, within(world, 2), EXITED(OWN_STATUS), (Clues){true});
        lose_peer(world, false);
        break;
    case FAULT_RANK_KILLED:
        plan_exit(world, target, within(world, 0.1), SIGKILL, (Clues){0});
        lose_peer(world, true);
        break;
    case FAULT_RANK_ABORTS:
        report(world, host,
               (Event){EVENT_RANK_CLUES, 0, target, .clues = {true, .abort_status = OWN_STATUS}});
        lose_peer(world, true);
        break;
    case FAULT_DISK_FILLS: /* behind a wrapper that hides the status, and perhaps the words */
        host->has_full_disk = true;
        plan_exit(world, target, within(world, 6), 0,
                  (Clues){one_in(world, 2), .lacked_space = true});
        lose_peer(world, false);
        break;
    case FAULT_DAEMON_KILLED:
        exit_daemon(world, &(Item){.event = {.host = host->id, .number = SIGKILL}});
        lose_peer(world, true);
        break;
    case FAULT_HELPER_KILLED:
        world->ranks[target].is_alive = false;
        report(world, host, (Event){EVENT_RANK_LOST, .rank = target});
        close_output(world, target);
        lose_peer(world, true);
        break;
    case FAULT_REBOOT:
        reboot_host(world, host);
        break;
    case FAULT_HANG:
        world->is_hung = true;
        break;
    case FAULT_SIGNAL:
        send_signal(world, item);
        if (one_in(world, 3))
            plan(world, within(world, 3), send_signal, item->event);
        break;
    case FAULT_CANCEL:
        send_signal(world, &(Item){.event = {EVENT_CANCELLED}});
        break;
    default:
        world->struck_at = 0;
    }
}

/* A generation */

static void plan_outage(World *world)
{
    SimHost *host = &world->hosts[below(world, world->host_count)];
    host->outage_begins = within(world, one_in(world, 3) ? 0.2 : 8);
    host->outage_ends = host->outage_begins + SECONDS(1 + below(world, 100));
    if (one_in(world, 2)) {
        plan(world, host->outage_begins + SECONDS(0.5), deliver,
             (Event){EVENT_HOST_INTERRUPTED, host->id});
        plan(world, host->outage_ends, deliver, (Event){EVENT_HOST_ANSWERED, host->id});
    }
    world->has_outage = true;
}

static bool is_possible(const World *world, Fault fault)
{
    bool needs_mpi =
        fault == FAULT_RANK_ABORTS || fault == FAULT_DAEMON_KILLED || fault == FAULT_DAEMON_HANGS;
    return (world->has_mpi || !needs_mpi) && (fault != FAULT_DISK_FILLS || world->rank_count > 1) &&
           (fault != FAULT_HANG || world->job->policy.stall_timeout > 0);
}

static void launch(World *world)
{
    *world = (World){world->seed,  world->random,     world->job, world->agenda,        world->now,
                     world->timer, world->has_failed, false,      world->generation + 1};
    world->host_count = 1 + below(world, MAX_HOSTS);
    world->rank_count = world->host_count + below(world, MAX_RANKS - world->host_count + 1);
    world->has_mpi = one_in(world, 2);
    HostId ids[MAX_HOSTS];
    for (unsigned i = 0; i < world->host_count; i++)
        world->hosts[i].id = ids[i] = 1000 - 100 * i + below(world, 100);
    for (unsigned i = 0; i < world->rank_count; i++)
        world->ranks[i] =
            (SimRank){&world->hosts[i < world->host_count ? i : below(world, world->host_count)],
                      .ignores_term = one_in(world, 8), .has_stray = one_in(world, 12)};
    world->fault = (Fault)below(world, FAULTS);
    if (!is_possible(world, world->fault))
        world->fault = FAULT_NONE;
    world->target = world->fault == FAULT_NO_PORT ? 0 : below(world, world->rank_count);
    if (world->fault == FAULT_NO_PORT || world->fault == FAULT_DAEMON_HANGS)
        world->struck_at = world->now;
    else
        plan(world, within(world, one_in(world, 3) ? 0.3 : 3), strike,
             (Event){EVENT_SIGNAL, .number = SIGINT});
    if (one_in(world, world->fault == FAULT_NONE ? 2 : 5))
        plan_outage(world);
    if (one_in(world, 6))
        world->reader_returns = within(world, 20);
    if (one_in(world, 6))
        plan(world, within(world, 6), deliver, (Event){EVENT_SIGNAL, .number = SIGUSR1});

    step(world, (Event){EVENT_LAUNCH, .layout = &(Layout){ids, world->host_count, world->rank_count,
                                                          world->has_mpi}});
    for (unsigned i = 0; i < world->rank_count && !world->has_mpi; i++)
        plan(world, world->now, deliver, (Event){EVENT_RANK_PLACED, world->ranks[i].host->id, i});
}

static void check_blame(World *world, int status)
{
    static const struct {
        CauseKind kind, or_kind;
        int status; /* 0: any failure */
        bool names_host, names_rank;
    } expected[] = {
        [FAULT_RANK_RAISES] = {CAUSE_RANK, CAUSE_RANK, OWN_STATUS, true, true},
        [FAULT_RANK_KILLED] = {CAUSE_RANK, CAUSE_RANK, 137, true, true},
        [FAULT_RANK_ABORTS] = {CAUSE_RANK, CAUSE_RANK, OWN_STATUS, true, true},
        [FAULT_DISK_FILLS] = {CAUSE_DISK_FULL, CAUSE_DISK_FULL, 0, true},
        [FAULT_DAEMON_KILLED] = {CAUSE_DAEMON, CAUSE_DAEMON, 125, true},
        [FAULT_HELPER_KILLED] = {CAUSE_HELPER_LOST, CAUSE_HELPER_LOST, 125, true},
        [FAULT_REBOOT] = {CAUSE_HOST_LOST, CAUSE_HOST_SILENT, 125, true},
        [FAULT_HANG] = {CAUSE_STALL, CAUSE_STALL, 125},
        [FAULT_DAEMON_HANGS] = {CAUSE_LATE_START, CAUSE_LATE_START, 125},
        [FAULT_NO_PORT] = {CAUSE_NO_PORT, CAUSE_NO_PORT, 125, true},
        [FAULT_SIGNAL] = {CAUSE_SIGNAL, CAUSE_SIGNAL, 130},
        [FAULT_CANCEL] = {CAUSE_CANCELLED, CAUSE_CANCELLED, 125},
    };
    const Cause *cause = &world->job->generation.cause;
    Fault fault = world->fault;
    /* A full disk cannot be told from the victims' own if they share the host. */
    if (fault == FAULT_DISK_FILLS && cause->host == world->ranks[world->target].host->id)
        return;
    REQUIRE(cause->kind == expected[fault].kind || cause->kind == expected[fault].or_kind);
    REQUIRE(!expected[fault].status || status == expected[fault].status);
    REQUIRE(!expected[fault].names_host || cause->host == world->ranks[world->target].host->id);
    REQUIRE(!expected[fault].names_rank || cause->rank == world->target);
}

static void check_generation(World *world, int status, bool restarts)
{
    bool all_succeeded = true;
    for (unsigned i = 0; i < world->rank_count; i++) {
        const SimRank *rank = &world->ranks[i];
        all_succeeded &= rank->has_succeeded;
        REQUIRE(!world->has_started || rank->output_arrived || rank->host->output_was_cut ||
                rank->host->is_dead);
        REQUIRE(!rank->host->output_was_cut || rank->host->is_dead || world->has_outage);
    }
    REQUIRE(world->was_killed && world->inspections == 0);
    REQUIRE(status != 0 || all_succeeded);
    REQUIRE((status == 0) == !world->struck_at);
    REQUIRE(restarts == (status != 0 && world->signal_count == 0 &&
                         world->generation <= world->job->policy.max_restarts));
    /* An outage can hide the first failure of a rank, but nothing else. */
    if (world->struck_at && (!world->has_outage || world->fault >= FAULT_HANG))
        check_blame(world, status);
    landed[world->struck_at ? world->fault : FAULT_NONE]++;
}

static void relaunch(World *world, const Item *item)
{
    (void)item;
    launch(world);
}

static void stop_ranks(World *world, int number)
{
    if (number != SIGUSR1 && number != SIGCONT && number != SIGKILL) {
        REQUIRE(!world->stopped_at);
        world->stopped_at = world->now;
    }
    REQUIRE(number != SIGKILL || world->signal_count > 1);
    tell_ranks(world, signal_rank, number);
}

static void kill_all(World *world)
{
    for (unsigned i = 0; i < world->rank_count; i++)
        REQUIRE(!world->ranks[i].is_alive || world->ranks[i].host->output_was_cut ||
                world->signal_count > 1 ||
                (world->stopped_at &&
                 world->now >= world->stopped_at + SECONDS(world->job->policy.grace)));
    world->was_killed = true;
    tell_ranks(world, kill_rank, SIGKILL);
}

static void carry_out(World *world, const Action *action)
{
    REQUIRE(!world->stopped_at || action->kind < ACTION_START_MPIRUN ||
            action->kind > ACTION_REPORT_RANK_EXIT);
    switch (action->kind) {
    case ACTION_SET_TIMER:
        REQUIRE(action->deadline > world->now);
        world->timer = action->deadline;
        break;
    case ACTION_START_MPIRUN:
        transmit(world, world->hosts, start_daemon, (Event){0});
        break;
    case ACTION_START_DAEMON:
        transmit(world, host_of(world, action->host), start_daemon, (Event){0});
        break;
    case ACTION_OPEN_PORTS:
        transmit(world, world->ranks[0].host, open_ports, (Event){0});
        break;
    case ACTION_START_RANKS:
        REQUIRE(!world->has_started && !world->was_killed);
        world->has_started = true;
        tell_ranks(world, start_rank, 0);
        break;
    case ACTION_REPORT_RANK_EXIT:
        if (++world->reported_count == world->rank_count && world->has_mpi)
            end_mpi(world, 0);
        break;
    case ACTION_PING_HOSTS:
        for (unsigned i = 0; i < world->host_count; i++)
            transmit(world, &world->hosts[i], answer_ping, (Event){0});
        break;
    case ACTION_CHECK_DISKS:
    case ACTION_INSPECT:
        world->inspections++;
        if (world->job->generation.cause.kind == CAUSE_HOST_SILENT)
            host_of(world, world->job->generation.cause.host)->output_was_cut = true;
        plan(world, within(world, 2), action->kind == ACTION_INSPECT ? deliver : check_disks,
             (Event){EVENT_INSPECTED});
        break;
    case ACTION_SIGNAL_RANKS:
        stop_ranks(world, action->number);
        break;
    case ACTION_BUFFER_OUTPUT:
        world->is_buffering = true;
        break;
    case ACTION_KILL_ALL:
        kill_all(world);
        break;
    case ACTION_NOTE_OUTPUT_CUT:
        REQUIRE(world->struck_at);
        host_of(world, action->host)->output_was_cut = true;
        break;
    case ACTION_RESTART:
    case ACTION_EXIT:
        check_generation(world, action->number, action->kind == ACTION_RESTART);
        world->has_exited = action->kind == ACTION_EXIT;
        world->generation_is_over = true;
        plan(world, within(world, 1), relaunch, (Event){0});
        break;
    default:
        break;
    }
}

static void step(World *world, Event event)
{
    event.time = world->now;
    const GArray *actions = job_step(world->job, &event);
    for (unsigned i = 0; i < actions->len; i++)
        carry_out(world, &g_array_index(actions, Action, i));
}

/* False if nothing will ever happen again. */
static bool go_on(World *world)
{
    Item *next = NULL;
    for (unsigned i = 0; i < world->agenda->len; i++) {
        Item *item = &g_array_index(world->agenda, Item, i);
        const SimHost *route = item->route;
        if (route && item->time >= route->outage_begins && item->time < route->outage_ends)
            item->time = route->outage_ends;
        if (!next || item->time < next->time)
            next = item;
    }
    if (world->timer != DEADLINE_NEVER && (!next || world->timer < next->time)) {
        world->now = world->timer;
        world->timer = DEADLINE_NEVER;
        step(world, (Event){EVENT_TIMER});
        return true;
    }
    if (!next)
        return false;
    Item item = *next;
    g_array_remove_index(world->agenda, (unsigned)(next - (Item *)world->agenda->data));
    world->now = MAX(world->now, item.time);
    bool is_current = item.event.generation == world->generation && !world->generation_is_over;
    if (is_current || item.happen == relaunch)
        item.happen(world, &item);
    else if (item.happen == deliver)
        step(world, item.event);
    return true;
}

static bool simulate(unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) agenda = g_array_new(FALSE, FALSE, sizeof(Item));
    World *world = &(World){seed, random, NULL, agenda, SECONDS(1000), DEADLINE_NEVER};
    JobPolicy policy = {.start_timeout = 5};
    policy.stall_timeout = 5.0 * below(world, 2);
    policy.grace = 4.0 * below(world, 3);
    policy.max_restarts = below(world, 3);
    g_autoptr(Job) job = world->job = job_new(policy);
    launch(world);
    for (unsigned steps = 0; !world->has_exited && !world->has_failed; steps++)
        REQUIRE(steps < MAX_STEPS && go_on(world));
    return !world->has_failed;
}

static void every_order_of_events_ends_well(void)
{
    unsigned failures = 0;
    for (unsigned seed = 1; seed <= SEEDS && failures < 10; seed++)
        failures += !simulate(seed);
    for (Fault fault = 0; fault < FAULTS; fault++)
        CU_ASSERT(landed[fault] > SEEDS / 100);
}

TESTS(TEST(every_order_of_events_ends_well));
