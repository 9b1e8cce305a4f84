#include "launcher/spec/suggest.h"

#include <stdbool.h>
#include <string.h>

enum {
    MAX_LENGTH = 48,
    MIN_PART_LENGTH = 4,
    PART_DISTANCE = 3, /* worse than a slip or two, better than a rewrite */
};

/* Edits from a to b, where swapping two neighbours is one edit. */
static unsigned edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    unsigned cost[MAX_LENGTH + 1][MAX_LENGTH + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            unsigned best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

static char *simplify(const char *word)
{
    word += strspn(word, "-");
    return g_strdelimit(g_ascii_strdown(word, (gssize)strnlen(word, MAX_LENGTH)), "_", '-');
}

void suggestion_offer(Suggestion *suggestion, const char *candidate)
{
    g_autofree char *typed = simplify(suggestion->typed);
    g_autofree char *meant = simplify(candidate);
    unsigned distance = edit_distance(typed, meant);
    if (distance > strlen(typed) / 3) {
        bool is_part = strlen(typed) >= MIN_PART_LENGTH && strstr(meant, typed);
        if (!is_part)
            return;
        distance = PART_DISTANCE;
    }
    bool has_same_dashes = strspn(candidate, "-") == strspn(suggestion->typed, "-");
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && has_same_dashes &&
         strspn(suggestion->best, "-") != strspn(candidate, "-"))) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
