#include "hostfile/hostset.h"

#include "base/text.h"
#include "hostfile/host.h"
#include "hostfile/range.h"
#include "hostfile/words.h"

#include <string.h>

enum {
    MAX_FOLDED_DIGITS = 18,
    /* Overlapping ranges add no hosts, so the limit on hosts alone would not bound the work. */
    MAX_MENTIONS = HOST_MAX_TOTAL_SLOTS,
};

/* A run of digits within a name. */
typedef struct {
    size_t start, length;
} Run;

/* Names that differ in one number. The shape is their text with '*' in its place. */
typedef struct {
    char *shape;
    GPtrArray *numbers;
} Family;

static void family_free(gpointer data)
{
    Family *family = data;
    g_free(family->shape);
    g_ptr_array_unref(family->numbers);
    g_free(family);
}

static bool next_run(const char *name, Run *run)
{
    if (strpbrk(name, ":*"))
        return false;
    do {
        run->start += run->length;
        run->start += strcspn(name + run->start, G_CSET_DIGITS);
        run->length = strspn(name + run->start, G_CSET_DIGITS);
    } while (run->length > MAX_FOLDED_DIGITS);
    return run->length > 0;
}

static char *shape_of(const char *name, Run run)
{
    return g_strdup_printf("%.*s*%s", (int)run.start, name, name + run.start + run.length);
}

static unsigned shape_count(GHashTable *counts, const char *shape)
{
    const unsigned *count = g_hash_table_lookup(counts, shape);
    return count ? *count : 0;
}

static GHashTable *count_shapes(const GPtrArray *names)
{
    GHashTable *counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (unsigned i = 0; i < names->len; i++) {
        for (Run run = {0}; next_run(names->pdata[i], &run);) {
            char *shape = shape_of(names->pdata[i], run);
            unsigned *count = g_new(unsigned, 1);
            *count = shape_count(counts, shape) + 1;
            g_hash_table_insert(counts, shape, count);
        }
    }
    return counts;
}

/* The number that most other names vary in: for gpu7-ib0 that is the 7, not the last one. */
static Run best_run(const char *name, GHashTable *counts)
{
    Run best = {0};
    unsigned best_count = 0;
    for (Run run = {0}; next_run(name, &run);) {
        g_autofree char *shape = shape_of(name, run);
        unsigned count = shape_count(counts, shape);
        if (count >= best_count) {
            best = run;
            best_count = count;
        }
    }
    return best;
}

static GPtrArray *find_families(const GPtrArray *names)
{
    g_autoptr(GHashTable) counts = count_shapes(names);
    g_autoptr(GHashTable) by_shape = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *families = g_ptr_array_new_with_free_func(family_free);
    for (unsigned i = 0; i < names->len; i++) {
        char *name = names->pdata[i];
        if (!g_hash_table_add(seen, name))
            continue;
        Run run = best_run(name, counts);
        g_autofree char *shape = run.length ? shape_of(name, run) : g_strdup(name);
        Family *family = g_hash_table_lookup(by_shape, shape);
        if (!family) {
            family = g_new(Family, 1);
            *family = (Family){g_strdup(shape), g_ptr_array_new_with_free_func(g_free)};
            g_hash_table_insert(by_shape, family->shape, family);
            g_ptr_array_add(families, family);
        }
        if (run.length)
            g_ptr_array_add(family->numbers, g_strndup(name + run.start, run.length));
    }
    return families;
}

static int compare_numbers(gconstpointer left, gconstpointer right)
{
    const char *a = *(char *const *)left;
    const char *b = *(char *const *)right;
    int longer = (int)strlen(a) - (int)strlen(b);
    return longer ? longer : strcmp(a, b);
}

/* Whether a span that starts at first has this number that many steps on. */
static bool span_reaches(const char *first, unsigned steps, const char *number)
{
    g_autofree char *expected = g_strdup_printf("%0*" G_GUINT64_FORMAT, (int)strlen(first),
                                                g_ascii_strtoull(first, NULL, 10) + steps);
    return g_str_equal(expected, number);
}

static void append_spans(GString *text, GPtrArray *numbers)
{
    g_ptr_array_sort(numbers, compare_numbers);
    char **sorted = (char **)numbers->pdata;
    for (unsigned first = 0, end = 0; first < numbers->len; first = end) {
        end = first + 1;
        while (end < numbers->len && span_reaches(sorted[first], end - first, sorted[end]))
            end++;
        g_string_append_printf(text, "%s%s", first ? "," : "", sorted[first]);
        if (end - first > 1)
            g_string_append_printf(text, "-%s", sorted[end - 1]);
    }
}

static void append_family(GString *text, const Family *family)
{
    if (family->numbers->len == 0) {
        g_string_append_printf(text, host_is_ipv6(family->shape) ? "[%s]" : "%s", family->shape);
        return;
    }
    const char *star = strchr(family->shape, '*');
    bool several = family->numbers->len > 1;
    g_string_append_len(text, family->shape, star - family->shape);
    g_string_append(text, several ? "[" : "");
    append_spans(text, family->numbers);
    g_string_append(text, several ? "]" : "");
    g_string_append(text, star + 1);
}

char *hostset_fold(const GPtrArray *names)
{
    g_autoptr(GPtrArray) families = find_families(names);
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < families->len; i++) {
        g_string_append(text, i ? "," : "");
        append_family(text, families->pdata[i]);
    }
    return g_string_free(text, FALSE);
}

GPtrArray *hostset_expand(const char *text, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = host_table_new(NULL);
    unsigned mentions = 0;
    for (;;) {
        bool after_comma = false;
        g_autofree char *word = words_next(&text, &after_comma);
        if (!word)
            break;
        if (!strchr(word, '[') && strchr(word, ':') && !host_is_ipv6(word)) {
            input_error_about(error, word, "is not a host name; leave out the slots");
            return NULL;
        }
        g_autoptr(GPtrArray) more = range_expand(word, error);
        if (!more)
            return NULL;
        for (unsigned i = 0; i < more->len; i++) {
            if (g_hash_table_contains(seen, more->pdata[i]))
                continue;
            g_hash_table_add(seen, more->pdata[i]);
            g_ptr_array_add(names, g_steal_pointer(&more->pdata[i]));
        }
        mentions += more->len;
        if (names->len > HOST_MAX_COUNT || mentions > MAX_MENTIONS) {
            input_error(error, "too many hosts; the limit is %d", HOST_MAX_COUNT);
            return NULL;
        }
    }
    if (names->len == 0) {
        input_error(error, "no host is named");
        return NULL;
    }
    return g_steal_pointer(&names);
}
