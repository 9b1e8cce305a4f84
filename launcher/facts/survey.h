/* The parts of facts_gather(). Each that returns false has added an error. */
#pragma once

#include "launcher/facts/facts.h"
#include "launcher/link/remote.h"

/* Waits for a look at the host, named as in "... while gpurun was STAGE". */
bool survey_wait(Survey *survey, Stream *look, const char *stage);
bool survey_wait_until(Survey *survey, Stream *look, const char *stage, Deadline deadline);

bool survey_workdir(Survey *survey);
/* For bench, this copies the benchmark to the host. */
bool survey_command(Survey *survey);
bool survey_programs(Survey *survey);
bool survey_slots(Survey *survey);
