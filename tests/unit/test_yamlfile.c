#include "tests/unit/describe.h"

static const char *variables_in(const char *text)
{
    test_write_file("h.yaml", text);
    return variables_of("check --config-file h.yaml");
}

static void every_key(void)
{
    ASSERT_TEXT(variables_in("params:\n  fusion_threshold_mb: 1\n  cycle_time_ms: 10\n"
                             "  cache_capacity: 2\n  hierarchical_allreduce: true\n"
                             "  hierarchical_allgather: no\n  torus_allreduce: True\n"),
                "HOROVOD_CACHE_CAPACITY=2 HOROVOD_CYCLE_TIME=10 HOROVOD_FUSION_THRESHOLD=1048576 "
                "HOROVOD_HIERARCHICAL_ALLGATHER=0 HOROVOD_HIERARCHICAL_ALLREDUCE=1 "
                "HOROVOD_TORUS_ALLREDUCE=1");
    ASSERT_TEXT(variables_in("autotune: {enabled: true, log_file: a, warmup_samples: 1,\n"
                             "  steps_per_sample: 2, bayes_opt_max_samples: 3,\n"
                             "  gaussian_process_noise: 0.90}"),
                "HOROVOD_AUTOTUNE=1 HOROVOD_AUTOTUNE_BAYES_OPT_MAX_SAMPLES=3 "
                "HOROVOD_AUTOTUNE_GAUSSIAN_PROCESS_NOISE=0.9 HOROVOD_AUTOTUNE_LOG=a "
                "HOROVOD_AUTOTUNE_STEPS_PER_SAMPLE=2 HOROVOD_AUTOTUNE_WARMUP_SAMPLES=1");
    ASSERT_TEXT(variables_in("timeline: {filename: 'null', mark_cycles: true}"),
                "HOROVOD_TIMELINE=null HOROVOD_TIMELINE_MARK_CYCLES=1");
    ASSERT_TEXT(variables_in("stall_check: {enabled: false, warning_time_seconds: &t 5,\n"
                             "  shutdown_time_seconds: *t}"),
                "HOROVOD_STALL_CHECK_DISABLE=1 HOROVOD_STALL_CHECK_TIME_SECONDS=5 "
                "HOROVOD_STALL_SHUTDOWN_TIME_SECONDS=5");
    ASSERT_TEXT(variables_in("library_options: {mpi_threads_disable: true, num_nccl_streams: 2,\n"
                             "  thread_affinity: 1, gloo_timeout_seconds: 9}"),
                "HOROVOD_GLOO_TIMEOUT_SECONDS=9 HOROVOD_MPI_THREADS_DISABLE=1 "
                "HOROVOD_NUM_NCCL_STREAMS=2 HOROVOD_THREAD_AFFINITY=1");
    ASSERT_TEXT(variables_in("logging: {level: info, with_timestamp: true}"),
                "HOROVOD_LOG_HIDE_TIME=0 HOROVOD_LOG_LEVEL=info");
}

static void missing_and_null_values(void)
{
    ASSERT_TEXT(variables_in("# nothing\n"), "");
    ASSERT_TEXT(variables_in("controller:\nparams:\n  cache_capacity: ~\nstall_check: {}\n"), "");
    ASSERT_TEXT(variables_in("autotune: {log_file: a}"), "");
    ASSERT_TEXT(variables_in("stall_check: {warning_time_seconds: null}"),
                "HOROVOD_STALL_CHECK_DISABLE=0");
}

static void flags_win_wherever_they_stand(void)
{
    test_write_file("h.yaml", "controller: Gloo\nparams: {cache_capacity: 1}\n"
                              "autotune: {warmup_samples: 4}");
    ASSERT_TEXT(variables_of("check --cache-capacity 2 --autotune --config h.yaml"),
                "HOROVOD_AUTOTUNE=1 HOROVOD_AUTOTUNE_WARMUP_SAMPLES=4 HOROVOD_CACHE_CAPACITY=2");
    g_autoptr(JobSpec) from_file = load("check --config-file h.yaml");
    g_autoptr(JobSpec) from_flag = load("check --mpi --config-file h.yaml");
    ASSERT_NUMBER(from_file->controller, CONTROLLER_GLOO);
    ASSERT_NUMBER(from_flag->controller, CONTROLLER_MPI);
}

static void unknown_keys_are_notices(void)
{
    ASSERT_TEXT(variables_in("hosts: [a]\nparams:\n  cache_capacty: 1\n"), "");
    ASSERT_TEXT(notices_of("check --config-file h.yaml"),
                "h.yaml:1: ignoring the unknown key 'hosts'|h.yaml:3: ignoring the unknown key "
                "'params.cache_capacty'; did you mean 'params.cache_capacity'?");
}

static void errors_name_the_line_and_cause(void)
{
    const char *cases[][2] = {
        {"controller: nccl", "h.yaml:1: controller must be gloo or mpi"},
        {"params:\n  cache_capacity: -1", "h.yaml:2: params.cache_capacity: '-1' is not"},
        {"params:\n  cache_capacity: [1]", "h.yaml:2: params.cache_capacity takes a single value"},
        {"params: 4", "h.yaml:1: params must hold"},
        {"params:\n\tcache_capacity: 1", "h.yaml:2: not valid YAML"},
        {"a: 1\nb: caf\xe9 x", "h.yaml:2: not valid YAML"},
        {"np = 4", "give a gpurun.ini with --config"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ASSERT_CONTAINS(variables_in(cases[i][0]), cases[i][1]);
    ASSERT_CONTAINS(variables_in(test_keep(g_strnfill(40000, '['))), "too large");
}

TESTS(TEST(every_key), TEST(missing_and_null_values), TEST(flags_win_wherever_they_stand),
      TEST(unknown_keys_are_notices), TEST(errors_name_the_line_and_cause));
