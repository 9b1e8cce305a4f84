#include "launcher/measure/bench_options.h"

#include "base/argv.h"
#include "base/text.h"
#include "launcher/spec/choice.h"

/* What follows the -- comes last, so it wins over gpurun.ini. */
char **bench_options_join(const JobSpec *spec)
{
    GPtrArray *words = argv_new();
    argv_add(words, "gpurun bench", NULL);
    for (unsigned i = 0; i < spec->benchmark_options->len; i++)
        argv_add(words, spec->benchmark_options->pdata[i], NULL);
    argv_add_all(words, spec->command);
    return argv_finish(words);
}

bool bench_options_parse(struct options *parsed, char **argv, GError **error)
{
    struct problem problem = {0};
    if (options_parse(parsed, (int)g_strv_length(argv), argv, &problem))
        return true;
    if (problem.unknown_option[0] && option_named(problem.unknown_option))
        return input_error_about(error, problem.unknown_option,
                                 "is gpurun's own option, so it goes before the --");
    return input_error(error, "%s%s", problem.message,
                       problem.fix[0] ? "; `gpurun bench -- --help` lists the options" : "");
}
