/* generate FORMAT TEMPLATE: prints the template with the generated part in place of its mark. */
#include "packaging/formats.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name, *mark;
    void (*append)(GString *text);
} formats[] = {
    {"man", ".\\\" @GENERATED@\n", man_append},
    {"bash", "# @GENERATED@\n", bash_append},
    {"zsh", "# @GENERATED@\n", zsh_append},
};

static int fill(const char *path, const char *mark, void (*append)(GString *text))
{
    g_autofree char *template = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &template, NULL, &error)) {
        fprintf(stderr, "%s\n", error->message);
        return EXIT_FAILURE;
    }
    g_autoptr(GString) generated = g_string_new(NULL);
    append(generated);
    g_auto(GStrv) parts = g_strsplit(template, mark, 2);
    g_autofree char *whole = g_strjoinv(generated->str, parts);
    return fputs(whole, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < G_N_ELEMENTS(formats); i++) {
        if (g_str_equal(argv[1], formats[i].name))
            return fill(argv[2], formats[i].mark, formats[i].append);
    }
    fputs("usage: generate man|bash|zsh TEMPLATE\n", stderr);
    return EXIT_FAILURE;
}
