#include "hostfile/entry.h"

#include "base/text.h"
#include "hostfile/host.h"
#include "hostfile/words.h"

#include <string.h>

void host_entry_free(HostEntry *entry)
{
    if (!entry)
        return;
    g_free(entry->pattern);
    g_free(entry->user);
    g_free(entry);
}

static bool read_slot_count(const char *text, unsigned min, unsigned *slots, GError **error)
{
    if (text_to_number(text, min, HOST_MAX_SLOTS, slots, NULL))
        return true;
    bool may_be_port = text_to_number(text, HOST_MAX_SLOTS, G_MAXUINT16, &(unsigned){0}, NULL);
    return input_error_about(error, text, "is not a slot count, a whole number from %u to %d%s",
                             min, HOST_MAX_SLOTS,
                             may_be_port ? "; give an SSH port with -p or port=" : "");
}

static bool set_slots(HostEntry *entry, const char *text, GError **error)
{
    if (entry->has_slots)
        return input_error_about(error, entry->pattern, "is given two slot counts");
    entry->has_slots = true;
    return read_slot_count(text, 0, &entry->slots, error);
}

static bool set_user(HostEntry *entry, const char *user, GError **error)
{
    if (entry->user)
        return input_error_about(error, entry->pattern, "is given two users");
    entry->user = g_strdup(user);
    return host_check_user(user, error);
}

static bool set_port(HostEntry *entry, const char *text, GError **error)
{
    if (entry->port)
        return input_error_about(error, entry->pattern, "is given two ports");
    return text_to_number(text, 1, G_MAXUINT16, &entry->port, NULL) ||
           input_error_about(error, text, "is not a port, a whole number from 1 to 65535");
}

static bool set_field(HostEntry *entry, const char *word, GError **error)
{
    const char *value = strchr(word, '=') + 1;
    g_autofree char *field = g_strdelimit(g_ascii_strdown(word, value - 1 - word), "-", '_');
    if (g_str_equal(field, "slots"))
        return set_slots(entry, value, error);
    if (g_str_equal(field, "max_slots"))
        return read_slot_count(value, 1, &entry->max_slots, error);
    if (g_str_equal(field, "port"))
        return set_port(entry, value, error);
    if (g_str_equal(field, "username") || g_str_equal(field, "user"))
        return set_user(entry, value, error);
    return input_error_about(error, word, "is none of slots=, max_slots=, port= and username=");
}

/* The colon before the slots, if any. The colons of an IPv6 address are not it. */
static const char *find_slots_colon(const char *text)
{
    const char *bracket = strrchr(text, ']');
    const char *rest = bracket ? bracket : text;
    const char *colon = strchr(rest, ':');
    return colon && colon == strrchr(rest, ':') ? colon : NULL;
}

static bool set_host(HostEntry *entry, const char *word, GError **error)
{
    if (*word == '-')
        return host_check_name(word, error);
    if (strchr(word, '='))
        return input_error_about(error, word, "has no host name before it");
    if (g_ascii_strcasecmp(word, "slots") == 0)
        return input_error_about(error, word, "is not a host; put # before a heading");
    const char *at = strrchr(word, '@');
    const char *name = at ? at + 1 : word;
    const char *colon = find_slots_colon(name);
    entry->pattern = colon ? g_strndup(name, colon - name) : g_strdup(name);
    g_autofree char *user = at ? g_strndup(word, at - word) : NULL;
    if (user && !set_user(entry, user, error))
        return false;
    return !colon || set_slots(entry, colon + 1, error);
}

static bool apply_max_slots(HostEntry *entry, GError **error)
{
    if (!entry->max_slots)
        return true;
    if (!entry->has_slots)
        entry->slots = entry->max_slots;
    entry->has_slots = true;
    return entry->slots <= entry->max_slots ||
           input_error_about(error, entry->pattern, "has %u slots, more than its max_slots=%u",
                             entry->slots, entry->max_slots);
}

static char *next_word(const char **cursor, bool *after_comma, GError **error)
{
    g_autofree char *word = words_next(cursor, after_comma);
    /* It could part two hosts or start a comment, and a wrong guess changes the job. */
    if (word && strchr(word, ';')) {
        input_error(error, "';' means nothing here: put ',' between hosts, ':' before slots and "
                           "'#' before a comment");
        return NULL;
    }
    return g_steal_pointer(&word);
}

/* Reads the words that describe the host, and stops before the next host. */
static bool read_details(HostEntry *entry, const char **cursor, bool in_file, GError **error)
{
    for (;;) {
        const char *after = *cursor;
        bool after_comma = false;
        g_autofree char *word = next_word(&after, &after_comma, error);
        if (!word)
            return !*error;
        bool is_number = text_is_made_of(word, G_CSET_DIGITS);
        bool ok = true;
        if (strchr(word, '='))
            ok = set_field(entry, word, error);
        else if (is_number && (in_file || !after_comma))
            ok = set_slots(entry, word, error);
        else if (is_number)
            ok = input_error_about(error, word, "is not a host name; write NAME:SLOTS");
        else if (after_comma || (entry->has_slots && find_slots_colon(word)))
            return true;
        else
            /* Taking it for a host would turn "qs2 four" and titles into hosts. */
            ok = input_error_about(error, word,
                                   "is not a slot count; put ',' between hosts and '#' before a "
                                   "comment");
        if (!ok)
            return false;
        *cursor = after;
    }
}

HostEntry *host_entry_next(const char **cursor, bool in_file, GError **error)
{
    bool after_comma = false;
    g_autofree char *word = next_word(cursor, &after_comma, error);
    if (!word)
        return NULL;
    g_autoptr(HostEntry) entry = g_new0(HostEntry, 1);
    if (!set_host(entry, word, error) || !read_details(entry, cursor, in_file, error) ||
        !apply_max_slots(entry, error))
        return NULL;
    return g_steal_pointer(&entry);
}
