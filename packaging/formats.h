/* Each appends the part of its file that comes from the option table and the help pages. */
#pragma once

#include <glib.h>

void man_append(GString *page);
void bash_append(GString *script);
void zsh_append(GString *script);
