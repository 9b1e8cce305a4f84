/* A test file lists its tests with TESTS(), and the harness supplies main().
 *
 * Each test starts in an empty folder, with an empty HOME, and any change that it makes to the
 * environment is undone. Test names on the command line run just those. */
#pragma once

#include <CUnit/CUnit.h>
#include <glib.h>

typedef struct {
    const char *name;
    void (*run)(void);
} Test;

extern const Test tests[];

// clang-format off
#define TEST(function) {#function, function}
#define TESTS(...) const Test tests[] = {__VA_ARGS__, {NULL, NULL}}
// clang-format on

/* Unlike CUnit's own, these show the values when they fail, and text may be NULL. */
#define ASSERT_TEXT(actual, expected) assert_text(actual, expected, __FILE__, __LINE__)
#define ASSERT_CONTAINS(text, part) assert_contains(text, part, __FILE__, __LINE__)
#define ASSERT_NUMBER(actual, expected) assert_number(actual, expected, __FILE__, __LINE__)

void assert_text(const char *actual, const char *expected, const char *file, unsigned line);
void assert_contains(const char *text, const char *part, const char *file, unsigned line);
void assert_number(double actual, double expected, const char *file, unsigned line);

/* Frees the text when the test ends, so that a result can go straight into an assertion. */
const char *test_keep(char *text);

/* Makes the folders on the way. Only this user can write the file. */
void test_write_file(const char *path, const char *text);

/* The contents of a file, by its path from the root of the source tree. */
const char *test_read_source(const char *path);
