#include "base/match.h"

/* So that a number from a host can be converted to any 64-bit type. */
#define MAX_NUMBER 1e18

double leading_number(const char *text)
{
    double number = text && g_ascii_isdigit(*text) ? g_ascii_strtod(text, NULL) : -1;
    return MIN(number, MAX_NUMBER);
}

char *text_match(const char *text, const char *pattern)
{
    if (!text)
        return NULL;
    /* Every host's text meets the same few patterns. */
    static GData *compiled;
    static GMutex lock;
    g_mutex_lock(&lock);
    GRegex *regex = g_datalist_get_data(&compiled, pattern);
    if (!regex) {
        regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
        g_datalist_set_data(&compiled, pattern, regex);
    }
    g_mutex_unlock(&lock);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

double number_match(const char *text, const char *pattern)
{
    g_autofree char *found = text_match(text, pattern);
    return leading_number(found);
}
