/* gpurun bench */
#include "base/argv.h"
#include "base/match.h"
#include "base/text.h"
#include "launcher/commands/attempt.h"
#include "launcher/commands/commands.h"
#include "launcher/fleet/shipment.h"
#include "launcher/measure/obstacle.h"
#include "launcher/measure/reading.h"
#include "launcher/spec/choice.h"
#include "launcher/view/console.h"
#include "mpi-glue/allreduce/options.h"

typedef struct {
    Visit visit;
    Workload workload;
    struct options options;
    bool went_without_mpi; /* by gpurun's choice */
} Bench;

/* What follows the -- comes last, so it wins over gpurun.ini. */
static char **join_command_line(const JobSpec *spec)
{
    GPtrArray *words = argv_new();
    argv_add(words, "gpurun bench", NULL);
    for (unsigned i = 0; i < spec->benchmark_options->len; i++)
        argv_add(words, spec->benchmark_options->pdata[i], NULL);
    argv_add_all(words, spec->command);
    return argv_finish(words);
}

static bool read_options(struct options *parsed, char **argv, GError **error)
{
    struct problem problem = {0};
    if (options_parse(parsed, (int)g_strv_length(argv), argv, &problem))
        return true;
    g_autofree char *unknown = text_match(problem.message, "^unknown option '([^'=]+)");
    if (unknown && option_named(unknown))
        return input_error_about(error, unknown,
                                 "is gpurun's own option, so it goes before the --");
    return input_error(error, "%s%s", problem.message,
                       problem.fix[0] ? "; `gpurun bench -- --help` lists the options" : "");
}

static void arrive(Bench *self, GError **error)
{
    Visit *visit = &self->visit;
    Controller controller = self->workload.controller;
    bool has_mpi = controller != CONTROLLER_NONE && controller != CONTROLLER_GLOO;
    self->workload.shipped = has_mpi ? SHIPMENT_ALLREDUCE : SHIPMENT_NCCL;
    if (!visit_arrive(visit, self->workload, error) || !visit->plan || visit->spec->dry_run)
        return;
    if (obstacles_look_for(visit->cluster, visit->plan, visit->findings))
        plan_free(g_steal_pointer(&visit->plan));
}

static bool may_go_without_mpi(const Bench *self)
{
    return self->workload.controller == CONTROLLER_AUTO && !self->options.cpu;
}

static void go_without_mpi(Bench *self, const char *reason)
{
    self->workload.controller = CONTROLLER_NONE;
    self->went_without_mpi = true;
    Finding *note =
        findings_add(self->visit.findings, SEVERITY_NOTE, "bench.no-mpi", NULL,
                     "gpurun-allreduce cannot run here, so gpurun-nccl takes its place");
    finding_explain(note, "%s", reason);
}

/* The hosts are visited afresh for gpurun-nccl, so that it is checked as any job is. */
static void arrive_with_a_program_that_runs(Bench *self, GError **error)
{
    Visit *visit = &self->visit;
    if (may_go_without_mpi(self) && !shipment_get(SHIPMENT_ALLREDUCE, NULL))
        go_without_mpi(self, "gpurun was built without MPI.");
    arrive(self, error);
    findings_merge(visit->findings);
    const Finding *obstacle = obstacles_find(visit->findings);
    if (*error || visit->plan || !obstacle || !may_go_without_mpi(self))
        return;
    g_autofree char *reason = finding_message(obstacle);
    g_ptr_array_set_size(visit->findings, 0);
    visit_leave(visit, false);
    go_without_mpi(self, reason);
    arrive(self, error);
}

/* mpi.program tells a user to rebuild a program that is not theirs. */
static void advise_building(const Bench *self)
{
    const GPtrArray *findings = self->visit.findings;
    for (unsigned i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        if (g_str_equal(finding->check, "mpi.program") ||
            (self->went_without_mpi && g_str_equal(finding->check, "bench.no-gpu")))
            obstacle_advise_building(finding);
    }
}

/* For a job that ended before the benchmark had said anything. */
static void suspect_mpi(const GPtrArray *findings)
{
    for (unsigned i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        if (g_str_has_prefix(finding->check, "job.") && !finding->fix)
            finding_advise(finding, "if MPI is at fault, --no-mpi measures NCCL without it");
    }
}

static Outcome measure(Bench *self, GError **error)
{
    Visit *visit = &self->visit;
    if (!visit->plan || visit->spec->dry_run)
        return attempt_launch(visit, 1, NULL, error);
    Reading *reading =
        reading_new(visit->cluster, visit->plan, records_sink_for_words(visit->spec));
    Outcome outcome = attempt_launch(visit, 1, reading_listener(reading), error);
    g_autoptr(GPtrArray) own = findings_new();
    reading_finish(reading, own, visit->measured);
    if (findings_have_error(own) && outcome.status <= STATUS_ERROR_FOUND) {
        /* That a rank then exited with 1 adds nothing, and would blame whichever was first. */
        g_ptr_array_set_size(visit->findings, 0);
        outcome.status = STATUS_ERROR_FOUND;
    }
    if (!json_object_get(visit->measured, "bench") && visit->plan->mode.mpi)
        suspect_mpi(visit->findings);
    findings_move(visit->findings, own);
    return outcome;
}

static int run_benchmark(Bench *self, GError **error)
{
    self->workload.gpus_per_slot = (unsigned)MAX(self->options.gpus, 1);
    arrive_with_a_program_that_runs(self, error);
    advise_building(self);
    Outcome outcome = measure(self, error);
    advise_building(self);
    attempt_finish(&self->visit, outcome);
    return outcome.status == 0 || outcome.was_interrupted ? outcome.status : STATUS_ERROR_FOUND;
}

int command_bench(const JobSpec *spec)
{
    g_auto(GStrv) argv = join_command_line(spec);
    Bench self = {.workload = {argv + 1, spec->controller}};

    g_autoptr(GError) error = NULL;
    int status = 0;
    if (visit_begin(&self.visit, spec, &error) && read_options(&self.options, argv, &error)) {
        if (self.options.help || self.options.version)
            console_print(sink_stdout(), "%s",
                          self.options.help ? options_help : "gpurun " GPURUN_VERSION "\n");
        else
            status = run_benchmark(&self, &error);
    }
    return visit_end(&self.visit, status, error);
}
