/* What a check is given, and the means to compare the hosts. Pure. */
#pragma once

#include "launcher/plan/lineup.h"

typedef struct {
    const JobSpec *spec;
    const Lineup *lineup;
    const GPtrArray *members; /* those of the lineup that have their health */
    bool is_thorough;         /* gpurun check, and not a launch */
    const char *id;           /* of the check that is running */
    GPtrArray *findings;
} Inquiry;

/* Adds a finding of the running check about a member, and returns it to be explained. */
#define blame(inquiry, severity, member, ...) \
    findings_add((inquiry)->findings, severity, (inquiry)->id, (member)->name, __VA_ARGS__)

/* The same, as unknown, for a look that failed. */
void blame_unanswered(const Inquiry *inquiry, const Member *member, const char *what, Look look);

/* What the ranks there will have; NULL if it is not set. */
const char *member_variable(const Member *member, const char *name);

/* Something that hosts should have alike. NULL leaves the member out of the comparison. */
typedef char *Trait(const Member *member, const void *context);

/* Which value is usual when as many hosts have one as another. */
typedef enum {
    TIE_TO_FIRST,
    TIE_TO_GREATEST,
} Tie;

typedef struct {
    const Member *member;
    char *own, *usual;
    char *others_have;      /* "qs[2,4] have" or "qs2 has" */
    const Member *exemplar; /* the first that has the usual value */
} Oddity;

/* An array of Oddity: the members whose value is not that of the most. */
GPtrArray *inquiry_compare(const Inquiry *inquiry, Trait *trait, const void *context, Tie tie);

bool oddity_is_lower(const Oddity *oddity);

/* "a, b, c and 4 more" */
char *list_some(const GPtrArray *items, unsigned most);
#define MIB (1024.0 * 1024)

/* "64 MiB" */
char *format_bytes(double bytes);

#define PLURAL(count) ((count) == 1 ? "" : "s")
