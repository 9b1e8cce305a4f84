#include "launcher/job/job.h"

void job_record(Job *job, Casualty casualty)
{
    casualty.time = g_get_monotonic_time();
    if (!job->is_stopping)
        g_array_append_val(job->casualties, casualty);
    g_cond_broadcast(&job->change);
}

bool job_is_healthy(const Job *job)
{
    return job->casualties->len == 0 && !job->is_stopping;
}
