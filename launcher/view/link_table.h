/* What was measured between hosts, and its form in the JSON report. Pure. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* The least share by which a rate must fall short to count as slow. */
#define LINK_TOLERANCE 0.1
#define LINK_MAX_TOLERANCE 0.5

typedef enum {
    SIDE_SENDING,
    SIDE_RECEIVING,
    SIDE_COUNT,
} Side;

#define OTHER_SIDE(side) (SIDE_RECEIVING - (side))

typedef struct {
    char *name;
    unsigned index;
    double speed;                 /* of its interface; 0 if unknown. Rates are in bits a second */
    double best[SIDE_COUNT];      /* with any partner */
    GPtrArray *links[SIDE_COUNT]; /* those that it is this side of */
    GHashTable *link_to;          /* by the receiving LinkHost */
    bool is_gone;                 /* it can take part in no more measurements */
} LinkHost;

/* One direction between two hosts. */
typedef struct {
    LinkHost *ends[SIDE_COUNT];
    unsigned samples;
    double rate, worst_rate; /* the best sample counts, as other traffic can only lower one */
    double round_trip;       /* the least, in seconds; 0 if unknown */
    char *trouble;           /* why a sample failed, or NULL */
} Link;

typedef struct {
    GPtrArray *hosts, *links;
    GHashTable *by_name;
    bool is_nccl;
    char *network;    /* its CIDRs; NULL for NCCL, which chooses its own */
    double usual;     /* what a healthy host reaches */
    double tolerance; /* the share by which a rate may fall short of that */
} LinkTable;

LinkTable *link_table_new(void);
void link_table_free(LinkTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LinkTable, link_table_free)

/* Adds the host if it is new. */
LinkHost *link_table_host(LinkTable *table, const char *name);
/* A sample that failed has a rate of 0. */
Link *link_table_record(LinkTable *table, LinkHost *from, LinkHost *to, double rate,
                        double round_trip);
/* NULL if it was not measured. */
Link *link_between(const LinkHost *from, const LinkHost *to);
/* A host counts as measured even if all of its samples failed. */
bool link_host_was_measured(const LinkHost *host);
unsigned link_table_count_measured(const LinkTable *table);

/* The share that a sample may lose by chance, to judge by the links that were measured again. */
double link_table_unsteadiness(const LinkTable *table);
/* Sets `usual` and `tolerance` from the samples so far. */
void link_table_calibrate(LinkTable *table);
bool link_table_is_slow(const LinkTable *table, double rate);
/* The middle one of the interfaces' speeds, and of some links' round trips; 0 if unknown. */
double link_table_speed(const LinkTable *table);
double links_round_trip(const GPtrArray *links);

/* Sets the members "links" and "links_summary". */
void link_table_to_json(const LinkTable *table, json_t *report);
/* Empty if the report has no links. NULL if one is malformed. */
LinkTable *link_table_from_json(const json_t *report, GError **error);
/* The steps of that: each entry of "links", whose index is for a message, then "links_summary". */
bool link_table_add_json(LinkTable *table, json_t *entry, size_t index, GError **error);
void link_table_set_summary(LinkTable *table, json_t *summary);
