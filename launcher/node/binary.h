/* Reads what a program or a shared library is linked with, without running it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *bytes;
    size_t length;
} Mapping;

/* False unless the path is a regular file that can be read. */
bool mapping_open(Mapping *mapping, const char *path);
void mapping_close(Mapping *mapping);

/* Tells files apart, though not from a forgery. Of a compiled one it reads only the start, which
 * has its build id. */
unsigned long long file_digest(const char *path);

bool binary_is_elf(const Mapping *file);

/* Prints "PREFIX PATH" for its dynamic loader, if it has one. */
void binary_print_loader(const Mapping *file, const char *prefix);

/* Prints "PREFIX LIBRARY" for each library that it needs. */
void binary_print_libraries(const Mapping *file, const char *prefix);

/* Whether the name of any dynamic symbol has this text in it. */
bool binary_has_symbol(const Mapping *file, const char *text);
