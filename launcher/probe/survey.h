/* The parts of facts_gather(). Each that returns false has added an error. */
#pragma once

#include "launcher/fleet/remote.h"
#include "launcher/probe/facts.h"

/* As connection_wait(), for --start-timeout. */
bool survey_wait(Survey *survey, Stream *look, const char *stage);

bool survey_workdir(Survey *survey);
/* For bench, this copies the benchmark to the host. */
bool survey_command(Survey *survey);
bool survey_programs(Survey *survey);
bool survey_slots(Survey *survey);
