/* One use of an option, from any source, before its value is checked. */
#pragma once

#include "launcher/spec/options.h"

/* Weakest first. */
typedef enum {
    LAYER_INI,
    LAYER_YAML,
    LAYER_COMMAND_LINE,
} Layer;

typedef struct {
    const Option *option;
    Layer layer;
    char *spelling; /* as the user wrote the option or key */
    char *value;    /* "true" for a switch on the command line */
    char *file;     /* NULL on the command line */
    unsigned line;
} Choice;

GPtrArray *choices_new(void);

/* Copies the choice to the end of the array. */
Choice *choices_add(GPtrArray *choices, const Choice *choice);

/* The last use of the option with this name, or NULL. */
const Choice *choices_find(const GPtrArray *choices, const char *name);

/* Refuses two options of an exclusive group among the choices of one source. */
bool choices_check_exclusive(const GPtrArray *choices, GError **error);

/* Puts the choice's place and spelling before the error. Returns false. */
bool choice_locate_error(const Choice *choice, GError **error);

/* The value as a path: ~ is the home folder, and gpurun.ini's paths start from its own folder. */
char *choice_path(const Choice *choice);

/* The option that has exactly this name, dashes and all; NULL if none does. */
const Option *option_named(const char *name);
