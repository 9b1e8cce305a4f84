/* Which hosts measure with each other, and when. No host is in two pairs of a round. Pure. */
#pragma once

#include "launcher/view/linktable.h"

enum {
    ROUNDS_OF_FOLLOW_UP = 2,
};

typedef struct {
    LinkHost *first, *second;
} Pair;

/* The rounds that are held whatever the readings say. */
unsigned rounds_in_survey(unsigned host_count, bool all_pairs);

/* These return an array of Pair. */
GArray *round_of_survey(const LinkTable *table, unsigned number, bool all_pairs);
/* Gives each slow pair another try, and each slow host a fast partner. Empty if none needs it. */
GArray *round_of_follow_up(const LinkTable *table);
