#include "hostfile/words.h"

#include "base/text.h"

#include <string.h>

/* Quotes mean nothing in a host list, but spreadsheets and scripts add them. */
static const char *skip_blanks(const char *text)
{
    text = text_skip_spaces(text);
    while (*text == '"' || *text == '\'')
        text = text_skip_spaces(text + 1);
    return text;
}

static bool is_comment(const char *text)
{
    return *text == '#' || (text[0] == '/' && text[1] == '/');
}

size_t words_comment_start(const char *line)
{
    size_t length = 0;
    while (line[length] && !is_comment(line + length))
        length++;
    return length;
}

/* "::" belongs to an IPv6 address, and joins nothing. */
static bool joins(char sign, bool beside_colon)
{
    return sign == '=' || (sign == ':' && !beside_colon);
}

static bool goes_on_after_blanks(const GString *word, const char *next)
{
    const char *last = word->str + word->len - 1;
    return joins(next[0], next[1] == ':') || joins(*last, word->len > 1 && last[-1] == ':');
}

char *words_next(const char **cursor, bool *after_comma)
{
    const char *c = skip_blanks(*cursor);
    *after_comma = *c == ',';
    while (*c == ',' || is_comment(c))
        c = skip_blanks(*c == ',' ? c + 1 : strchrnul(c, '\n'));
    if (!*c)
        return NULL;

    GString *word = g_string_new(NULL);
    bool in_brackets = false;
    while (*c && !is_comment(c) && (in_brackets || *c != ',')) {
        if (*c == '[' || *c == ']')
            in_brackets = *c == '[';
        g_string_append_c(word, *c++);
        const char *next = skip_blanks(c);
        if (next != c && *next && !goes_on_after_blanks(word, next)) {
            /* Closing up "[1 2]" would make it host 12. */
            if (!in_brackets)
                break;
            if (g_ascii_isdigit(c[-1]) && g_ascii_isdigit(*next))
                g_string_append_c(word, ' ');
        }
        c = next;
    }
    *cursor = c;
    return g_string_free(word, FALSE);
}
