/* Lines up text in columns. Pure. */
#pragma once

/* Takes lines whose cells have tabs between them. Every line of the result ends with a newline. */
char *table_align(const char *text);
