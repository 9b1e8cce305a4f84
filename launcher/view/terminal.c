#include "launcher/view/terminal.h"

#include "base/text.h"

#include <unistd.h>

enum {
    DEFAULT_COLUMNS = 80,
    DEFAULT_ROWS = 24,
    MIN_COLUMNS = 10,
};

static unsigned short variable_or(const char *name, unsigned number)
{
    const char *text = g_getenv(name);
    if (text)
        text_to_number(text, 1, G_MAXUSHORT, &number, NULL);
    return (unsigned short)number;
}

struct winsize terminal_size(unsigned prefix_width)
{
    struct winsize size = {.ws_row = variable_or("LINES", DEFAULT_ROWS),
                           .ws_col = variable_or("COLUMNS", DEFAULT_COLUMNS)};
    /* Behind `2>&1 | tee`, only stdin is still the terminal that shows the output. */
    static const int descriptors[] = {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++) {
        struct winsize own;
        if (ioctl(descriptors[i], TIOCGWINSZ, &own) != 0 || own.ws_col == 0)
            continue;
        size.ws_col = (unsigned short)MAX(own.ws_col - (int)prefix_width, MIN_COLUMNS);
        size.ws_row = own.ws_row ? own.ws_row : size.ws_row;
        break;
    }
    return size;
}
