/* What programs on three hosts print, through every parser and check to the findings' text.
 *
 * An input is a list of changes to the hosts of tests/unit/fake_hosts.h. */
#include "base/printable.h"
#include "launcher/job/kernel_log.h"
#include "launcher/transport/container/engine.h"
#include "mpi-glue/mpirun.h"
#include "mpi-glue/store.h"
#include "tests/fuzz/target.h"
#include "tests/unit/fake_hosts.h"

#include <string.h>

static void read_other(const char *text)
{
    kernel_log_read(text);
    engine_read("docker", 0, text, text);
    mpi_recognise(text);
    g_autoptr(GArray) placements = placement_fill((const unsigned[]){2}, 1, 2);
    Store *store = store_new(placements, (const char *[]){"a"});
    GString *reply = store_answer(store, text, strlen(text));
    if (reply)
        g_string_free(reply, TRUE);
    store_free(store);
}

static void check_fit_to_show(const Finding *finding)
{
    g_autofree char *message = finding_message(finding), *fix = finding_fix(finding);
    g_autofree char *both = g_strconcat(message, fix, NULL), *clean = printable(both, "");
    g_assert(g_str_equal(both, clean));
}

static JobSpec *load(char *option)
{
    return spec_load((char *[]){"gpurun", "check", "--config", "/dev/null", "-H", "qs[2-4]:2",
                                "--require-path", "/data", option, "python", "train.py", NULL},
                     NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static JobSpec *specs[2];
    if (!specs[0]) {
        specs[0] = load("--min-free-vram=20G");
        specs[1] = load("--container=job");
    }
    g_autofree char *input = g_strndup(size ? (const char *)data : "", size);
    read_other(input);
    g_autoptr(GPtrArray) findings = fake_hosts_check(specs[size % 2], input);
    for (unsigned i = 0; i < findings->len; i++)
        check_fit_to_show(findings->pdata[i]);
    return 0;
}
