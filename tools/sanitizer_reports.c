/*
 * Linked into every program of the sanitizer build. On a test host it sends reports to the folder
 * that the tests watch. ASAN_OPTIONS could not: sshd and `docker exec` drop the environment.
 */
#include <sanitizer/common_interface_defs.h>
#include <stdbool.h>
#include <unistd.h>

#define FOLDER "/run/sanitizer-reports"

/* Beside ASan, GCC's UBSan puts only its summary line in the file; the rest goes to stderr. */
#define UBSAN_OPTIONS "halt_on_error=1:print_stacktrace=1:print_summary=1"

const char *__ubsan_default_options(void);

static bool on_test_host(void)
{
    return access(FOLDER, F_OK) == 0;
}

const char *__ubsan_default_options(void)
{
    return on_test_host() ? UBSAN_OPTIONS ":log_path=" FOLDER "/report" : UBSAN_OPTIONS;
}

__attribute__((constructor)) static void redirect_reports(void)
{
    if (on_test_host())
        __sanitizer_set_report_path(FOLDER "/report");
}
