/* Finding the word that a mistyped one was meant to be. */
#pragma once

#include <glib.h>

/* Start from {.typed = word}, and offer it every candidate. */
typedef struct {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    unsigned distance;
} Suggestion;

/* Leading dashes and case count for nothing. The candidate must outlive the suggestion. */
void suggestion_offer(Suggestion *suggestion, const char *candidate);
