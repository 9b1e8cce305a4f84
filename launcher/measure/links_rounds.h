/* Which hosts measure with each other, and when. No host is in two pairs of a round. Pure. */
#pragma once

#include "launcher/view/link_table.h"

enum {
    FOLLOW_UP_ROUNDS = 2,
};

typedef struct {
    LinkHost *first, *second;
} Pair;

/* The rounds that run whatever the samples say. */
unsigned rounds_scheduled(unsigned host_count, bool all_pairs);

/* These return an array of Pair. */
GArray *round_scheduled(const LinkTable *table, unsigned number, bool all_pairs);
/* Gives each slow pair another try, and each slow host a fast partner. Empty if none needs it. */
GArray *round_follow_up(const LinkTable *table);
