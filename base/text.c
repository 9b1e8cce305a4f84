#include "base/text.h"

#include <string.h>

enum {
    QUOTE_MAX_CHARACTERS = 60,
    ZERO_WIDTH_SPACE = 0x200b,
    BYTE_ORDER_MARK = 0xfeff,
};

GQuark input_error_quark(void)
{
    return g_quark_from_static_string("gpurun-input-error");
}

bool input_error(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(INPUT_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}

bool input_error_about(GError **error, const char *word, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *complaint = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *quoted = text_quote(word);
    return input_error(error, "%s %s", quoted, complaint);
}

bool input_error_locate(GError **error, const char *source, unsigned line)
{
    if (line)
        g_prefix_error(error, "%s:%u: ", source, line);
    else
        g_prefix_error(error, "%s: ", source);
    return false;
}

char *text_quote(const char *word)
{
    size_t enough_bytes = (size_t)(QUOTE_MAX_CHARACTERS + 1) * 4;
    g_autofree char *valid = g_utf8_make_valid(word, (gssize)strnlen(word, enough_bytes));
    GString *quoted = g_string_new("'");
    const char *c = valid;
    for (int count = 0; *c && count < QUOTE_MAX_CHARACTERS; count++, c = g_utf8_next_char(c)) {
        gunichar character = g_utf8_get_char(c);
        if (g_unichar_isprint(character))
            g_string_append_unichar(quoted, character);
        else
            g_string_append_printf(quoted, "\\u%04x", character);
    }
    g_string_append(quoted, *c ? "...'" : "'");
    return g_string_free(quoted, FALSE);
}

static bool looks_like_utf16(const char *bytes, size_t length)
{
    if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return true;
    return length >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] &&
           !bytes[1] == !bytes[3];
}

char *text_from_bytes(const char *bytes, size_t length, GError **error)
{
    if (looks_like_utf16(bytes, length)) {
        input_error(error, "the file is UTF-16; save it as UTF-8 (iconv -f UTF-16 -t UTF-8)");
        return NULL;
    }
    if (memchr(bytes, '\0', length)) {
        input_error(error, "the file is not text: it has a NUL byte");
        return NULL;
    }
    GString *text = g_string_sized_new(length);
    size_t start = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (size_t i = start; i < length; i++) {
        if (bytes[i] != '\r')
            g_string_append_c(text, bytes[i]);
        else if (i + 1 == length || bytes[i + 1] != '\n')
            g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}

char *text_next_line(const char **cursor)
{
    const char *start = *cursor;
    if (!*start)
        return NULL;
    const char *end = start;
    while (*end && *end != '\n')
        end++;
    *cursor = *end ? end + 1 : end;
    return g_strndup(start, end - start);
}

static bool starts_with_space(const char *text)
{
    if ((guchar)*text < 0x80)
        return g_ascii_isspace(*text);
    gunichar character = g_utf8_get_char_validated(text, -1);
    return g_unichar_validate(character) &&
           (g_unichar_isspace(character) || character == ZERO_WIDTH_SPACE ||
            character == BYTE_ORDER_MARK);
}

const char *text_skip_spaces(const char *text)
{
    while (starts_with_space(text))
        text = g_utf8_next_char(text);
    return text;
}

char *text_trim(const char *text, size_t length)
{
    g_autofree char *whole = g_strndup(text, length);
    const char *start = text_skip_spaces(whole);
    const char *end = start;
    for (const char *c = start; *c; c = text_skip_spaces(end))
        end = c + 1;
    return g_strndup(start, end - start);
}

bool text_is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool text_to_number(const char *text, unsigned min, unsigned max, unsigned *number, GError **error)
{
    gint64 value = 0;
    if (!g_ascii_string_to_signed(text, 10, min, max, &value, NULL))
        return input_error_about(error, text, "is not a whole number from %u to %u", min, max);
    *number = (unsigned)value;
    return true;
}
