#include "report.h"

#include "record.h"

#include <stdlib.h>
#include <string.h>

/* Empty if this process does not know it. */
static const char *host_of(const struct world *world, int rank)
{
    if (world->processes)
        return world->processes[rank].host;
    return rank == world->rank ? world->host : "";
}

/* The last of the listed ranks that follow START without a gap, on its host if BY_HOST. */
static int end_of_run(const struct world *world, const bool *listed, int start, bool by_host)
{
    int end = start;
    while (end + 1 < world->size && listed[end + 1] &&
           (!by_host || strcmp(host_of(world, start), host_of(world, end + 1)) == 0))
        end++;
    return end;
}

void report_list_ranks(const struct world *world, const bool *listed, char *text, size_t size)
{
    int count = 0;
    for (int rank = 0; rank < world->size; rank++)
        count += listed[rank];
    size_t length = snprintf(text, size, count == 1 ? "rank" : "ranks");
    for (int start = 0, separator = ' '; start < world->size && length < size; start++) {
        if (!listed[start])
            continue;
        int end = end_of_run(world, listed, start, false);
        length += end == start
                      ? snprintf(text + length, size - length, "%c%d", separator, start)
                      : snprintf(text + length, size - length, "%c%d-%d", separator, start, end);
        separator = ',';
        start = end;
    }
    if (length >= size)
        memcpy(text + size - sizeof "...", "...", sizeof "...");
}

/* "qs2 (ranks 0-3), qs3 (rank 4)", for the caller to free. */
static char *list_hosts(const struct world *world, const bool *at_fault)
{
    char *text = NULL;
    size_t length;
    FILE *list = open_memstream(&text, &length);
    if (!list)
        return NULL;
    for (int start = 0; at_fault && start < world->size; start++) {
        if (!at_fault[start] || !*host_of(world, start))
            continue;
        int end = end_of_run(world, at_fault, start, true);
        fprintf(list, "%s%s ", ftell(list) ? ", " : "", host_of(world, start));
        if (end == start)
            fprintf(list, "(rank %d)", start);
        else
            fprintf(list, "(ranks %d-%d)", start, end);
        start = end;
    }
    fclose(list);
    return text;
}

void report_problem(const struct world *world, const struct problem *problem, const bool *at_fault)
{
    if (!records_wanted() || problem->kind == PROBLEM_LOST_PEER) {
        char *where = list_hosts(world, at_fault);
        problem_print(problem, where && *where ? where : NULL);
        free(where);
        return;
    }
    struct record record;
    record_begin(&record, "problem");
    record_number(&record, "kind", problem->kind);
    record_text(&record, "message", problem->message);
    record_text(&record, "fix", problem->fix);
    record_open(&record, "ranks", '[');
    for (int rank = 0; at_fault && rank < world->size; rank++)
        if (at_fault[rank])
            record_number(&record, NULL, rank);
    record_close(&record, ']');
    record_send(&record);
}

void report_problem_of(const struct world *world, const struct problem *problem, int rank)
{
    bool *at_fault = rank < world->size ? calloc(world->size, sizeof *at_fault) : NULL;
    if (at_fault)
        at_fault[rank] = true;
    report_problem(world, problem, at_fault);
    free(at_fault);
}
