/* What the subcommands that go to the hosts all do first and last. */
#pragma once

#include "launcher/commands/records.h"
#include "launcher/plan/plan.h"
#include "launcher/view/json.h"

typedef struct {
    const JobSpec *spec;
    Records records;
    Cluster *cluster;
    Plan *plan;          /* NULL after an error */
    GPtrArray *findings; /* not shown yet */
    GPtrArray *shown;
    json_t *measured; /* members for the JSON report, such as "links" */
} Visit;

/* Does what can fail before any host is touched. */
bool visit_begin(Visit *visit, const JobSpec *spec, GError **error);

/* Reaches the hosts and gathers their facts. */
void visit_survey(Visit *visit, Workload workload);
/* The same, and then checks them and makes the plan. False for a mistake of the user's. */
bool visit_arrive(Visit *visit, Workload workload, GError **error);
/* Ends everything on the hosts. The visit may then arrive again. */
void visit_leave(Visit *visit, bool in_a_hurry);

void visit_show_findings(Visit *visit, Sink *sink);

/* Writes the reports, shows the error if there is one, and returns the exit status. */
int visit_end(Visit *visit, int status, const GError *error);
