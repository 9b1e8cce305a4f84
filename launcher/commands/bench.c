/* gpurun bench */
#include "launcher/commands/attempt.h"
#include "launcher/commands/commands.h"
#include "launcher/fleet/shipment.h"
#include "launcher/measure/bench_listener.h"
#include "launcher/measure/bench_options.h"
#include "launcher/measure/bench_program.h"
#include "launcher/view/console.h"

static void prepare(Visit *visit, Workload workload, GError **error)
{
    bool has_mpi = workload.controller != CONTROLLER_NONE && workload.controller != CONTROLLER_GLOO;
    workload.shipped = has_mpi ? SHIPMENT_ALLREDUCE : SHIPMENT_NCCL;
    if (visit_arrive(visit, workload, error) && visit->plan && !visit->spec->dry_run &&
        !bench_program_try(visit->cluster, visit->plan, visit->findings))
        plan_free(g_steal_pointer(&visit->plan));
}

/* NULL unless gpurun-nccl, which needs no MPI and no recent libc, may do better. */
static char *prepare_with_mpi(Visit *visit, Workload workload, GError **error)
{
    if (!shipment_get(SHIPMENT_ALLREDUCE, NULL))
        return g_strdup("gpurun was built without MPI.");
    prepare(visit, workload, error);
    findings_merge(visit->findings);
    for (unsigned i = 0; !*error && !visit->plan && i < visit->findings->len; i++) {
        const Finding *finding = visit->findings->pdata[i];
        if (finding->severity == SEVERITY_ERROR && finding->is_about_dependency) {
            char *reason = finding_message(finding);
            g_ptr_array_set_size(visit->findings, 0);
            visit_leave(visit, false);
            return reason;
        }
    }
    return NULL;
}

static Outcome measure(Visit *visit, bool is_fallback, GError **error)
{
    if (!visit->plan || visit->spec->dry_run)
        return attempt_launch(visit, 1, NULL, error);
    BenchListener *bench =
        bench_listener_new(visit->cluster, visit->plan, records_sink_for_words(visit->spec));
    bench->reader->is_fallback = is_fallback;
    Outcome outcome = attempt_launch(visit, 1, &bench->listener, error);
    g_autoptr(GPtrArray) own = findings_new();
    bench_listener_finish(bench, visit->spec, own, visit->measured);
    if (findings_have_error(own) && outcome.status <= STATUS_ERROR_FOUND) {
        /* That a rank then exited with 1 adds nothing, and would blame whichever was first. */
        g_ptr_array_set_size(visit->findings, 0);
        outcome.status = STATUS_ERROR_FOUND;
    }
    findings_move(visit->findings, own);
    return outcome;
}

static int run(Visit *visit, char **arguments, const struct options *options, GError **error)
{
    Workload workload = {arguments, visit->spec->controller, (unsigned)options->gpus};
    bool may_fall_back = workload.controller == CONTROLLER_AUTO && !options->cpu;
    g_autofree char *reason = may_fall_back ? prepare_with_mpi(visit, workload, error) : NULL;
    if (reason) {
        workload.controller = CONTROLLER_NONE;
        finding_explain(
            findings_add(visit->findings, SEVERITY_NOTE, "bench.no-mpi", NULL,
                         "gpurun-allreduce cannot run here, so gpurun-nccl takes its place"),
            "%s", reason);
    }
    if (reason || !may_fall_back)
        prepare(visit, workload, error);
    Outcome outcome = measure(visit, reason != NULL, error);
    attempt_finish(visit, outcome);
    return outcome.status == 0 || outcome.was_interrupted ? outcome.status : STATUS_ERROR_FOUND;
}

int command_bench(const JobSpec *spec)
{
    g_auto(GStrv) argv = bench_options_join(spec);
    g_autoptr(GError) error = NULL;
    Visit visit;
    struct options options;
    int status = 0;
    if (visit_begin(&visit, spec, &error) && bench_options_parse(&options, argv, &error)) {
        if (options.help || options.version)
            console_print(sink_stdout(), "%s",
                          options.help ? options_help : "gpurun " GPURUN_VERSION "\n");
        else
            status = run(&visit, argv + 1, &options, &error);
    }
    return visit_end(&visit, status, error);
}
